package localapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
)

const maxBody = 1 << 20

// ErrImagePending is a [Backend]'s answer to a write that must wait for the image.
var ErrImagePending = Errorf(http.StatusAccepted, "the machine image is being prepared; follow /v1/image and send the request again")

// Backend keeps the resources. It is given only valid kinds, names and requests.
type Backend interface {
	// Check says why no request can be served, if that is so.
	Check() error
	PageSize() int
	List(kind Kind) ([]Resource, error)
	Create(ctx context.Context, kind Kind, request Request) (Resource, error)
	Update(ctx context.Context, kind Kind, name string, patch Patch) (Resource, error)
	Delete(ctx context.Context, kind Kind, name string) error
	Image() Image
}

// Handler serves the API from backend.
func Handler(backend Backend) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, status int, serve func(*http.Request) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := backend.Check()
			if name := r.PathValue("name"); err == nil && name != "" {
				err = validateName(name)
			}
			var body any
			if err == nil {
				body, err = serve(r)
			}
			reply(w, status, body, err)
		})
	}
	for _, kind := range Kinds {
		c, path := collection{backend, kind}, " /v1/"+string(kind)
		route("GET"+path, http.StatusOK, c.list)
		route("POST"+path, http.StatusCreated, c.create)
		route("GET"+path+"/{name}", http.StatusOK, c.get)
		route("PATCH"+path+"/{name}", http.StatusOK, c.update)
		route("DELETE"+path+"/{name}", http.StatusOK, c.delete)
	}
	route("GET /v1/image", http.StatusOK, func(*http.Request) (any, error) { return backend.Image(), nil })
	route("/", 0, func(r *http.Request) (any, error) {
		return nil, Errorf(http.StatusNotFound, "the local cloud has no %.10s %.80q", r.Method, r.URL.Path)
	})
	return mux
}

func reply(w http.ResponseWriter, status int, body any, err error) {
	if err != nil {
		// Not 500, which clients take for a fault that may pass.
		status, body = http.StatusUnprocessableEntity, Error{Message: err.Error()}
		if known, ok := errors.AsType[*Error](err); ok {
			status = known.Status
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

func decode[T any](r *http.Request) (body T, err error) {
	if r.Body == nil {
		return body, invalid("the request has no body; send a JSON object")
	}
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBody))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, invalid("the request's body is not valid: %.200s", err.Error())
	}
	return body, nil
}

type collection struct {
	backend Backend
	kind    Kind
}

func (c collection) list(r *http.Request) (any, error) {
	query, selector := r.URL.Query(), Labels{}
	for _, label := range query["label"] {
		key, value, ok := strings.Cut(label, "=")
		if _, repeated := selector[key]; !ok || repeated {
			return nil, invalid("the filter %.80q is not valid; write label=KEY=VALUE, once for a key", label)
		}
		selector[key] = value
	}
	all, err := c.backend.List(c.kind)
	if err != nil {
		return nil, err
	}
	page := Page{Items: []Resource{}}
	for _, resource := range all {
		if resource.Name > query.Get("cursor") && resource.Labels.Match(selector) {
			page.Items = append(page.Items, resource)
		}
	}
	slices.SortFunc(page.Items, func(a, b Resource) int { return strings.Compare(a.Name, b.Name) })
	if size := c.backend.PageSize(); len(page.Items) > size {
		page.Items, page.Next = page.Items[:size], page.Items[size-1].Name
	}
	return page, nil
}

func (c collection) get(r *http.Request) (any, error) {
	all, err := c.backend.List(c.kind)
	if err != nil {
		return nil, err
	}
	return Inventory{c.kind: all}.Find(c.kind, r.PathValue("name"))
}

func (c collection) create(r *http.Request) (any, error) {
	request, err := decode[Request](r)
	if err != nil {
		return nil, err
	}
	if err := request.validate(c.kind); err != nil {
		return nil, err
	}
	return c.backend.Create(r.Context(), c.kind, request)
}

func (c collection) update(r *http.Request) (any, error) {
	patch, err := decode[Patch](r)
	if err != nil {
		return nil, err
	}
	return c.backend.Update(r.Context(), c.kind, r.PathValue("name"), patch)
}

func (c collection) delete(r *http.Request) (any, error) {
	return struct{}{}, c.backend.Delete(r.Context(), c.kind, r.PathValue("name"))
}
