package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/host/internal/oci"
)

// maxIndex is several times the size of the largest public index.
const maxIndex = 256 << 20

// index is what is needed here of a repository's index.yaml.
type index struct {
	APIVersion string `json:"apiVersion"`
	Entries    map[string][]struct {
		Version string   `json:"version"`
		Digest  string   `json:"digest"`
		URLs    []string `json:"urls"`
	} `json:"entries"`
}

// indexOnce lets all the charts of a repository share one reading of its index.
type indexOnce struct {
	mu    sync.Mutex
	index *index
}

// repository makes the requests for one [Ref].
type repository struct {
	*Fetcher
	ref Ref
	// base ends in a slash, and has no login.
	base  *url.URL
	login *url.Userinfo
}

func (f *Fetcher) fromRepository(ctx context.Context, ref Ref, want string) ([]byte, error) {
	base, err := url.Parse(ref.Repo)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" {
		return nil, errors.New("its repository is no http or https URL; write it as https://charts.example.com")
	}
	r := repository{Fetcher: f, ref: ref, base: base.JoinPath("/"), login: base.User}
	r.base.User = nil
	if saved := f.client().Registries[base.Host]; ref.Username != "" {
		r.login = url.UserPassword(ref.Username, ref.Password)
	} else if r.login == nil && saved.Login != nil {
		user, password, err := saved.Login()
		if err != nil {
			return nil, err
		}
		r.login = url.UserPassword(user, password)
	}
	return r.download(ctx, want)
}

func (r repository) download(ctx context.Context, want string) ([]byte, error) {
	listed, err := r.index(ctx)
	if err != nil {
		return nil, err
	}
	entries := listed.Entries[r.ref.Name]
	if len(entries) == 0 {
		return nil, fmt.Errorf("the repository has no chart of that name; %s", suggest(r.ref.Name, listed))
	}
	var versions []string
	for _, entry := range entries {
		versions = append(versions, entry.Version)
	}
	i := choose(versions, want)
	if i < 0 {
		return nil, fmt.Errorf("the repository has no %s, only %s; set version to one that it has", describe(want), some(versions))
	}
	entry := entries[i]
	if len(entry.URLs) == 0 {
		return nil, fmt.Errorf("the repository's index gives no URL for version %s; tell its owner, or choose another version", entry.Version)
	}
	if strings.HasPrefix(entry.URLs[0], "oci://") {
		// What the index then gives as a digest varies, and the registry has its own.
		return r.fromRegistry(ctx, Ref{OCI: entry.URLs[0]}, entry.Version)
	}
	data, err := r.get(ctx, entry.URLs[0], maxChart)
	if err != nil {
		return nil, err
	}
	if listed := strings.ToLower(strings.TrimPrefix(entry.Digest, "sha256:")); listed != "" && listed != hash(data) {
		return nil, fmt.Errorf("version %s has the SHA-256 %s, and the repository's index says %s; try again, and if that stays so, tell the repository's owner",
			entry.Version, hash(data), listed)
	}
	return data, nil
}

func suggest(name string, listed *index) string {
	for _, other := range slices.Sorted(maps.Keys(listed.Entries)) {
		if other != name && levenshtein.ComputeDistance(name, other) <= 2 {
			return fmt.Sprintf("did you mean %q?", other)
		}
	}
	return "check the name, which has no prefix such as \"repo/\""
}

func (r repository) index(ctx context.Context) (*index, error) {
	shared, _ := r.indexes.LoadOrStore(r.base.String(), &indexOnce{})
	once := shared.(*indexOnce)
	once.mu.Lock()
	defer once.mu.Unlock()
	if once.index != nil {
		return once.index, nil
	}
	text, err := r.get(ctx, "index.yaml", maxIndex)
	if err != nil {
		return nil, err
	}
	var listed index
	if yaml.Unmarshal(text, &listed) != nil || listed.APIVersion == "" {
		return nil, fmt.Errorf("%sindex.yaml is no index of charts; give the URL that `helm repo add` takes", public(r.base.String()))
	}
	once.index = &listed
	return once.index, nil
}

// get reads a URL, which may be relative to the repository's.
func (r repository) get(ctx context.Context, address string, limit int64) ([]byte, error) {
	relative, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the repository's index gives a malformed URL for it; tell the repository's owner")
	}
	target := r.base.ResolveReference(relative)
	if !relative.IsAbs() && r.base.RawQuery != "" {
		target.RawQuery = r.base.RawQuery // it may be a signature
	}
	if address = target.String(); r.ref.Upstream {
		address = r.Assets.Mirrored(address)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be asked for", public(address))
	}
	request.Header.Set("User-Agent", "slipway")
	client := *r.client().HTTP()
	if r.login != nil {
		client.Transport = withLogin{client.Transport, r}
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, oci.Explain(request.URL.Host, err)
	}
	defer response.Body.Close()
	mend := "try again later"
	switch response.StatusCode {
	case http.StatusOK:
		data, err := readAll(response.Body, limit)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", public(address), err)
		}
		return data, nil
	case http.StatusUnauthorized, http.StatusForbidden:
		mend = "check the repository's login, which is sent only to " + r.base.Host
	case http.StatusNotFound:
		mend = "check the repository's URL and, if a mirror stands in for it, that the mirror has the file"
	}
	return nil, fmt.Errorf("%s: %d %s; %s", public(address), response.StatusCode, http.StatusText(response.StatusCode), mend)
}

// withLogin adds the login to requests for the repository's own scheme, host and port. Go's
// client would carry a header of the first request to any port or subdomain that it is sent to.
type withLogin struct {
	next http.RoundTripper
	to   repository
}

func (w withLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	if origin(request.URL) == origin(w.to.base) {
		request = request.Clone(request.Context())
		password, _ := w.to.login.Password()
		request.SetBasicAuth(w.to.login.Username(), password)
	}
	return w.next.RoundTrip(request)
}

func origin(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}
