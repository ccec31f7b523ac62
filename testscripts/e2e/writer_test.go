//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

type writerKey struct{}

// writer is a client that makes the ConfigMaps write-1, write-2, … and remembers
// which of them the API server acknowledged.
type writer struct {
	kubeconfig string
	stop       func()

	mu            sync.Mutex
	acknowledged  []string
	marked        int
	failures      int
	lastFailure   error
	lastWrite     time.Time
	longestOutage time.Duration
}

// cmdWriter is one of:
//
//	writer start         write through the address in $KUBECONFIG, which is read anew for each write
//	writer mark          remember what has been acknowledged so far
//	writer check         a new write gets through, and all that were acknowledged exist
//	writer check marked  the same, but those since the mark may be lost, and are forgotten
//	writer stop
//
// `! writer check` expects that a write is lost.
func cmdWriter(ts *testscript.TestScript, negated bool, args []string) {
	w, verb := ts.Value(writerKey{}).(*writer), strings.Join(args, " ")
	if (w.stop == nil) != (verb == "start") {
		ts.Fatalf("`writer start` must come first, and once")
	}
	if negated && !strings.HasPrefix(verb, "check") {
		ts.Fatalf("only `writer check` can be negated")
	}
	switch verb {
	case "start":
		w.start(ts.Getenv("KUBECONFIG"))
		ts.Defer(w.stop)
		_, err := w.awaitWrite()
		ts.Check(err)
	case "stop":
		w.stop()
		*w = writer{}
	case "mark":
		names, err := w.awaitWrite()
		ts.Check(err)
		w.marked = len(names)
	case "check marked":
		if w.marked == 0 {
			ts.Fatalf("`writer mark` must come first")
		}
		w.mu.Lock()
		w.acknowledged = w.acknowledged[:w.marked]
		w.mu.Unlock()
		fallthrough
	case "check":
		lost, err := w.lost()
		ts.Check(err)
		ts.Logf("%s", w.summary())
		if (len(lost) > 0) != negated {
			ts.Fatalf("%d acknowledged writes are lost: %s", len(lost), lost)
		}
	default:
		ts.Fatalf("usage: writer start|mark|check [marked]|stop")
	}
}

func (w *writer) start(kubeconfig string) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	w.kubeconfig, w.lastWrite, w.stop = kubeconfig, time.Now(), func() { cancel(); running.Wait() }
	running.Go(func() {
		for number := 1; ctx.Err() == nil; number++ {
			w.write(ctx, fmt.Sprint("write-", number))
			time.Sleep(250 * time.Millisecond)
		}
	})
}

func (w *writer) write(ctx context.Context, name string) {
	_, err := w.request(ctx, http.MethodPost, fmt.Appendf(nil, `{"metadata": {"name": %q}}`, name))
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.failures, w.lastFailure = w.failures+1, err
		return
	}
	w.acknowledged = append(w.acknowledged, name)
	w.longestOutage, w.lastWrite = max(w.longestOutage, time.Since(w.lastWrite)), time.Now()
}

// request makes a connection of its own, so that the load balancer chooses each time.
func (w *writer) request(ctx context.Context, method string, body []byte) ([]byte, error) {
	file, err := clientcmd.LoadFromFile(w.kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, config.Host+"/api/v1/namespaces/default/configmaps", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, reply)
	}
	return reply, errors.Join(err, response.Body.Close())
}

// awaitWrite waits for one more acknowledgement, and returns all so far.
func (w *writer) awaitWrite() (names []string, err error) {
	since := time.Now()
	err = retry(func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if names = slices.Clone(w.acknowledged); !w.lastWrite.After(since) {
			return errors.Join(errors.New("no write gets through"), w.lastFailure)
		}
		return nil
	})
	return names, err
}

func (w *writer) lost() ([]string, error) {
	names, err := w.awaitWrite()
	if err != nil {
		return nil, err
	}
	var list metav1.PartialObjectMetadataList
	err = retry(func() error {
		reply, err := w.request(context.Background(), http.MethodGet, nil)
		if err != nil {
			return err
		}
		return json.Unmarshal(reply, &list)
	})
	exists := map[string]bool{}
	for _, item := range list.Items {
		exists[item.Name] = true
	}
	return slices.DeleteFunc(names, func(name string) bool { return exists[name] }), err
}

func (w *writer) summary() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return fmt.Sprintf("writer: %d acknowledged, %d failed, longest gap %.1fs", len(w.acknowledged), w.failures, w.longestOutage.Seconds())
}
