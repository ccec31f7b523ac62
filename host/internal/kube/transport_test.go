package kube

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAFailureEndsTheUseOfItsConnection(t *testing.T) {
	from, giveUp := make(chan string, 1), make(chan context.CancelFunc, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from <- r.RemoteAddr
		switch cancel := <-giveUp; r.URL.Path {
		case "/missing":
			w.WriteHeader(http.StatusNotFound)
		case "/broken":
			w.WriteHeader(http.StatusInternalServerError)
		case "/cut":
			_, _ = w.Write([]byte("{"))
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		case "/silent":
			cancel()
			<-r.Context().Done()
		}
	}))
	server.EnableHTTP2 = true // with which a connection outlives its requests' failures
	server.StartTLS()
	defer server.Close()
	client, err := NewClient(Access{Server: server.URL, CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	get := func(path string) string {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		giveUp <- cancel
		if _, err := send(ctx, client.request(http.MethodGet).AbsPath(path)); (err == nil) != (path == "/fine") {
			t.Fatalf("%s gave %v", path, err)
		}
		return <-from
	}
	for path, kept := range map[string]bool{"/fine": true, "/missing": true, "/broken": false, "/cut": false, "/silent": false} {
		if before, after := get(path), get("/fine"); (before == after) != kept {
			t.Errorf("%s came from %s, and the next request from %s", path, before, after)
		}
	}
}
