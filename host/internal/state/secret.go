package state

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/host/internal/storage"
)

const (
	// SecretMark is the type of a state's Secret, and a label with its name if that is short enough. It is also
	// its finalizer for as long as it holds a state, so that a deleted namespace does not take the only keys along.
	SecretMark = "slipway.dev/state"
	secretKey  = "state.json.gz"
	// leaseRoom is kept free, so that the fullest store can still be locked.
	leaseRoom       = 16 << 10
	requestPatience = 30 * time.Second
)

// secret is a cell in Kubernetes. Its tag is the resourceVersion.
type secret struct {
	client          func() (rest.Interface, error)
	namespace, name string

	mu sync.Mutex
	// meta is as last seen. An update must repeat what others have put there.
	meta metav1.ObjectMeta
}

// InSecrets returns the store in one Secret. The client may be for any group.
// It needs the verbs get, create, update and delete.
func InSecrets(client rest.Interface, namespace, name string, options Options) Store {
	cell := &secret{client: func() (rest.Interface, error) { return client, nil }, namespace: namespace, name: name}
	return newShared(Location{Namespace: namespace, Name: name}.String(), cell, nil, options)
}

func (s *secret) String() string { return fmt.Sprintf("the Secret %s/%s", s.namespace, s.name) }

// vet has nothing to do: every API server honours a resourceVersion.
func (s *secret) vet(context.Context) error { return nil }

func (s *secret) fit(stored []byte) error {
	const limit = corev1.MaxSecretSize - leaseRoom
	if len(stored) > limit {
		if size := len(squeeze(stored)); size > limit {
			return fmt.Errorf("the state would take %d KiB, and a Secret has room for %d, so it stays as it was; "+
				"add fewer machines at a time, or move the state to S3 with `slipway state move`", size>>10, limit>>10)
		}
	}
	return nil
}

// squeeze wins back the quarter that base64 adds. What is encrypted has no repeats to look for.
func squeeze(data []byte) []byte {
	var out bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&out, gzip.HuffmanOnly) // the level is valid, and a buffer does not fail
	_, _ = packer.Write(data)
	_ = packer.Close()
	return out.Bytes()
}

// send returns the Secret in the reply.
func (s *secret) send(ctx context.Context, method string, body any) (*corev1.Secret, error) {
	client, err := s.client()
	if err != nil {
		return nil, storage.Refusal{Err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	request := client.Verb(method).AbsPath("/api/v1").Namespace(s.namespace).Resource("secrets").SetHeader("Accept", "application/json")
	if method != http.MethodPost {
		request.Name(s.name)
	}
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return nil, storage.Refusal{Err: err}
		}
		request.SetHeader("Content-Type", "application/json").Body(data)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, s.explain(err, method)
	}
	var reply corev1.Secret
	if method == http.MethodDelete {
		return &reply, nil
	}
	data, _ := result.Raw()
	if err := json.Unmarshal(data, &reply); err != nil || reply.ResourceVersion == "" {
		return nil, storage.Refusal{Err: errors.New("the answer is not a Kubernetes API server's; check the kubeconfig")}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meta = reply.ObjectMeta
	return &reply, nil
}

var errNoSecret = fmt.Errorf("%w: there is no such Secret", storage.ErrChanged)

func (s *secret) explain(err error, method string) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	refuse := func(mend string) error { return storage.Refusal{Err: fmt.Errorf("%w; %s", err, mend)} }
	switch {
	case !answered || status.ErrStatus.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err):
		return err
	case apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err):
		// A proxy with nothing behind it must not pass for an empty store, and may recover.
		return errors.New("the answer is a 404 that is not a Kubernetes API server's; check the kubeconfig's server, and any proxy in front of it")
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return storage.ErrChanged
	case apierrors.IsNotFound(err) && method == http.MethodPost:
		return refuse("make it with `kubectl create namespace " + s.namespace + "`")
	case apierrors.IsNotFound(err):
		return errNoSecret
	case apierrors.IsUnauthorized(err):
		return refuse("log in to the Kubernetes cluster again")
	case apierrors.IsForbidden(err):
		return refuse("reading the state takes the verb get on its Secret, and writing it create, update and delete")
	}
	return storage.Refusal{Err: err}
}

func (s *secret) read(ctx context.Context) (record, error) {
	found, err := s.send(ctx, http.MethodGet, nil)
	if errors.Is(err, errNoSecret) {
		return record{}, nil
	} else if err != nil {
		return record{}, err
	}
	if found.Type != SecretMark {
		return record{}, storage.Refusal{Err: fmt.Errorf("%s is of the type %s and holds no state, so it is left alone; choose another name", s, found.Type)}
	}
	var data []byte
	unpacker, err := gzip.NewReader(bytes.NewReader(found.Data[secretKey]))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(unpacker, 2*corev1.MaxSecretSize))
	}
	if err != nil {
		return record{}, storage.Refusal{Err: damaged(s.String(), err)}
	}
	return parseRecord(data, s.String(), found.ResourceVersion)
}

func (s *secret) swap(ctx context.Context, r record) (string, error) {
	if r.Lease == nil && len(r.State) == 0 {
		_, err := s.send(ctx, http.MethodDelete, metav1.DeleteOptions{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}, Preconditions: &metav1.Preconditions{ResourceVersion: &r.tag},
		})
		return "", err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return "", storage.Refusal{Err: err}
	}
	method := http.MethodPut
	if r.tag == "" {
		method = http.MethodPost
	}
	written, err := s.send(ctx, method, corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: s.metaFor(r), Type: SecretMark, Data: map[string][]byte{secretKey: squeeze(data)},
	})
	if err != nil {
		return "", err
	}
	return written.ResourceVersion, nil
}

// awaitsDeletion reports whether a store is a Secret that was deleted, and stays only for its finalizers.
func awaitsDeletion(store Store) bool {
	if s, ok := store.(*shared); ok {
		if cell, ok := s.cell.(*secret); ok {
			cell.mu.Lock()
			defer cell.mu.Unlock()
			return cell.meta.DeletionTimestamp != nil
		}
	}
	return false
}

func (s *secret) metaFor(r record) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}
	if r.tag != "" {
		s.mu.Lock()
		meta = *s.meta.DeepCopy()
		s.mu.Unlock()
	}
	meta.ResourceVersion, meta.ManagedFields = r.tag, nil
	label := s.name
	if len(label) > validation.LabelValueMaxLength {
		label = ""
	}
	metav1.SetMetaDataLabel(&meta, SecretMark, label)
	// A Secret that is being deleted would take its marker along, which the move's last step needs.
	left := markerIn(r.State)
	if len(r.State) == 0 || left != nil && !left.arriving() && meta.DeletionTimestamp == nil {
		meta.Finalizers = slices.DeleteFunc(meta.Finalizers, func(name string) bool { return name == SecretMark })
	} else if !slices.Contains(meta.Finalizers, SecretMark) && meta.DeletionTimestamp == nil {
		meta.Finalizers = append(meta.Finalizers, SecretMark)
	}
	return meta
}
