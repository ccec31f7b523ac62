//go:build linux

package kubevirtsim

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ServeHTTP passes a request on with the client's own credentials. The controllers
// run after a read, so what a write begins is never done by the first look at it.
func (n *Namespace) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has gone
	}
	kind, name := n.locate(r.URL.Path)
	status, reply := n.answer(r, kind, name, body)
	switch {
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity, status == http.StatusUnsupportedMediaType,
		status == http.StatusForbidden && !bytes.Contains(reply, []byte("exceeded quota")):
		n.violate("%s %s: %s", r.Method, r.URL.Path, reply)
	case status/100 != 2:
	case r.Method == http.MethodGet:
		if kind != "" && name == "" {
			reply = n.disturb(reply)
		}
		n.reconcile()
	case r.Method == http.MethodPost:
		made := metadataOf(reply)
		n.locked(func() { n.born[string(made.UID)] = time.Now() })
		n.touch(kind, made.Name)
	default:
		n.touch(kind, name)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply) // fails only if the client has gone
}

func (n *Namespace) locate(path string) (kind, name string) {
	_, rest, _ := strings.Cut(path, "/namespaces/"+n.Name+"/")
	kind, name, _ = strings.Cut(rest, "/")
	return kind, name
}

func (n *Namespace) answer(r *http.Request, kind, name string, body []byte) (int, []byte) {
	conditions, target := n.current(), url.URL{Path: r.URL.Path}
	query := r.URL.Query()
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodDelete && query.Get("fieldValidation") != "Strict":
		n.violate("%s %s is not under strict field validation", r.Method, r.URL.Path)
	case r.URL.Path == path.Join(instanceTypes, conditions.Withdrawn):
		target.Path += ".withdrawn"
	case r.Method == http.MethodGet && name == "" && conditions.PageSize > 0:
		query.Set("limit", strconv.Itoa(conditions.PageSize))
	}
	if conditions.Expire && query.Has("continue") {
		query.Set("continue", n.expired(query.Get("continue")))
	}
	if r.Method == http.MethodPost && kind == Machines {
		if err := n.admit(body); err != nil {
			message := `admission webhook "virtualmachine-validator.kubevirt.io" denied the request: ` + err.Error()
			return failure(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, message)
		}
	}
	target.RawQuery = query.Encode()
	// It does not have the client's context, since a write lands although its sender is killed.
	request, err := http.NewRequest(r.Method, n.URL+target.RequestURI(), bytes.NewReader(body))
	if err == nil {
		var reply response
		request.Header = r.Header.Clone()
		request.Header.Del("Accept-Encoding")
		if reply, err = exchange(n.anonymous, request); err == nil {
			for _, warning := range reply.warnings {
				n.violate("%s %s: %s", r.Method, r.URL.Path, warning)
			}
			return reply.status, reply.body
		}
	}
	n.violate("%v", err)
	return failure(http.StatusBadGateway, metav1.StatusReasonUnknown, err.Error())
}

func failure(code int, reason metav1.StatusReason, message string) (int, []byte) {
	text, _ := json.Marshal(metav1.Status{ // it always can be
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	})
	return code, text
}

// expired backdates a cursor, unless it is one that the server offered in place of such a one.
func (n *Namespace) expired(cursor string) string {
	var token struct {
		Version  string `json:"v"`
		Revision int    `json:"rv"`
		Start    string `json:"start"`
	}
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(text, &token) != nil || token.Revision < 0 {
		return cursor
	}
	token.Revision = n.forgotten
	text, _ = json.Marshal(token) // it always can be
	return base64.RawURLEncoding.EncodeToString(text)
}

// disturb shuffles a list, and leaves out what is too new.
func (n *Namespace) disturb(reply []byte) []byte {
	conditions := n.current()
	var list struct {
		metav1.TypeMeta
		Metadata json.RawMessage   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if !conditions.Shuffle && conditions.Lag == 0 || json.Unmarshal(reply, &list) != nil {
		return reply
	}
	if conditions.Shuffle {
		rand.Shuffle(len(list.Items), func(i, j int) { list.Items[i], list.Items[j] = list.Items[j], list.Items[i] })
	}
	n.locked(func() {
		list.Items = slices.DeleteFunc(list.Items, func(item json.RawMessage) bool {
			return time.Since(n.born[string(metadataOf(item).UID)]) < conditions.Lag
		})
	})
	reply, _ = json.Marshal(list) // it came from JSON
	return reply
}

func metadataOf(text []byte) metav1.ObjectMeta {
	var object metav1.PartialObjectMetadata
	_ = json.Unmarshal(text, &object) // the server wrote it
	return object.ObjectMeta
}
