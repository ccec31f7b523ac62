package credential

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

const (
	googleScope        = "https://www.googleapis.com/auth/cloud-platform"
	googleFileVariable = "GOOGLE_APPLICATION_CREDENTIALS"
	// googleMetadataSwitch must be "true" for the metadata server to be asked anything.
	googleMetadataSwitch = "SLIPWAY_GCE_METADATA"
	quotaProjectHeader   = "X-Goog-User-Project"
	gcloudLogin          = "run `gcloud auth application-default login`"

	serviceAccountKey = google.ServiceAccount
	maxGoogleFile     = 1 << 20
)

var googleKinds = []google.CredentialsType{
	google.ServiceAccount, google.AuthorizedUser, google.ImpersonatedServiceAccount, google.ExternalAccount, google.ExternalAccountAuthorizedUser,
}

// googleSource is where tokens come from: a file of credentials or, with no json, the metadata server.
type googleSource struct {
	name, mend   string
	json         []byte
	kind         google.CredentialsType
	quotaProject string
}

// googleFile is what the host itself reads of such a file.
type googleFile struct {
	Kind         google.CredentialsType `json:"type"`
	QuotaProject string                 `json:"quota_project_id"`
	PrivateKey   string                 `json:"private_key"`
	RefreshToken string                 `json:"refresh_token"`
	ClientSecret string                 `json:"client_secret"`
	Source       *googleFile            `json:"source_credentials"`
}

// findGoogleSource looks where application default credentials are, in their order. The
// library's own search cannot be kept from probing the metadata server.
func findGoogleSource(declared abi.Credential, options Options) (*googleSource, error) {
	w := options.World
	if options.File != "" {
		return readGoogleSource(options.File, "correct cloud."+declared.FileKey, options)
	}
	if path := w.Setting(googleFileVariable); path != "" {
		return readGoogleSource(path, "correct "+googleFileVariable, options)
	}
	const keyFile = "put a service account's key file in the cluster's Secret, and the name of its key in " + googleFileVariable
	metadata := strings.EqualFold(w.Setting(googleMetadataSwitch), "true")
	if !w.IsComputer() && metadata {
		return nil, refuseLogin(w, googleMetadataSwitch, "the metadata server's account would be the controller's own", keyFile)
	} else if !w.IsComputer() {
		return nil, fatal(keyFile, "no Google credentials were found")
	}
	tried := []string{"the variable " + googleFileVariable}
	if declared.FileKey != "" {
		tried = slices.Insert(tried, 0, "cloud."+declared.FileKey+" in the cluster file")
	}
	if dir := gcloudDir(w); dir != "" {
		path := filepath.Join(dir, "application_default_credentials.json")
		if _, err := w.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return readGoogleSource(path, gcloudLogin, options)
		}
		tried = append(tried, path)
	}
	if metadata {
		return &googleSource{name: "the metadata server", mend: "give this machine a service account, or unset " + googleMetadataSwitch}, nil
	}
	return nil, fatal(cmp.Or(declared.Help, gcloudLogin), "no Google credentials were found (tried %s, but not the metadata server, which needs %s=true)",
		strings.Join(tried, ", "), googleMetadataSwitch)
}

func gcloudDir(w outside.World) string {
	if dir := w.Setting("CLOUDSDK_CONFIG"); dir != "" {
		return dir
	}
	if dir := w.Setting("APPDATA"); dir != "" && runtime.GOOS == "windows" {
		return filepath.Join(dir, "gcloud")
	}
	if home := w.Home(); home != "" {
		return filepath.Join(home, ".config", "gcloud")
	}
	return ""
}

func readGoogleSource(path, mend string, options Options) (*googleSource, error) {
	content, err := options.World.ReadStart(path, maxGoogleFile)
	if err != nil {
		return nil, unreadable(err, "the Google credentials", mend)
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	var file googleFile
	// The decoder's error could quote a secret.
	if json.Unmarshal(content, &file) != nil || !slices.Contains(googleKinds, file.Kind) {
		return nil, fatal(mend, "%s is not JSON whose type is one of %q", path, googleKinds)
	}
	// Never the account's address: it would be masked in an IAM policy that a plugin writes back.
	for each := &file; each != nil; each = each.Source {
		options.Found(each.PrivateKey, each.RefreshToken, each.ClientSecret)
		if each.Kind == google.ExternalAccount && !options.World.IsComputer() {
			return nil, refuseLogin(options.World, path, "an external account's credential_source would be a file, a program or an identity of the controller's",
				"use a service account's key file")
		}
	}
	source := &googleSource{name: path, mend: gcloudLogin + " again", json: content, kind: file.Kind, quotaProject: file.QuotaProject}
	switch file.Kind {
	case google.ServiceAccount:
		source.mend = "check that the key and its account are not deleted or disabled, and that this computer's clock is right"
	case google.ExternalAccount:
		source.mend = "check the file's credential_source, and the workload identity pool that it names"
	}
	source.quotaProject = cmp.Or(options.World.Setting("GOOGLE_CLOUD_QUOTA_PROJECT"), source.quotaProject)
	return source, nil
}

// token asks for a new one, with the client that ctx holds.
func (s *googleSource) token(ctx context.Context) (*oauth2.Token, error) {
	if s.json == nil {
		return google.ComputeTokenSource("", googleScope).Token()
	}
	credentials, err := google.CredentialsFromJSONWithType(ctx, s.json, s.kind, googleScope)
	if err != nil {
		return nil, err
	}
	return credentials.TokenSource.Token()
}
