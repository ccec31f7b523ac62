package chart

import (
	"net/http"
	"os"
	"testing"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/internal/testregistry"
)

func TestVersionsFromARegistry(t *testing.T) {
	host, digests := testregistry.Emulate(t, nil), map[string]string{}
	for _, version := range published {
		digests[version] = testregistry.PushChart(t, host+"/charts/web:"+asTag(version), packed(t, "web", version, ""))
	}
	testregistry.PushChart(t, host+"/charts/web:20240101", packed(t, "web", "0.0.1", ""))
	testregistry.PushImage(t, host+"/image:1.0.0", "amd64")
	f, at := newFetcher(t, assets.Options{}), "oci://"+host+"/charts/web"
	for want, version := range chosen {
		wantVersion(t, f, Ref{OCI: at, Version: want}, Pin{}, version)
	}
	for suffix, version := range map[string]string{
		":20240101": "0.0.1", ":1.10.0+build.1": "1.10.0+build.1", "@" + digests["2.0.0-rc.1"]: "2.0.0-rc.1", ":1.2.7@" + digests["1.2.0"]: "1.2.0",
	} {
		wantVersion(t, f, Ref{OCI: at + suffix}, Pin{}, version)
	}
	for ref, want := range map[Ref]string{
		{OCI: at, Version: "1.3.0"}:            "has no version 1.3.0, only 2.0.0-rc.1",
		{OCI: at + ":1.2.0", Version: "1.2.7"}: "has version 1.2.0, and 1.2.7 was asked for",
		{OCI: at + ":none"}:                    "does not have it",
		{OCI: at + "-typo"}:                    "does not have it",
		{OCI: "oci://" + host + "/image"}:      "may be a container image",
		{OCI: "oci://" + host}:                 "oci://host/path/name",
	} {
		_, err := f.Fetch(t.Context(), ref, Pin{})
		wantError(t, err, ref.OCI, want)
	}

	// An index may point into a registry.
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/index.yaml", []byte("apiVersion: v1\nentries: {web: [{version: 1.2.0, urls: ['"+at+":1.2.0']}]}"), 0o644))
	pinned := wantVersion(t, f, Ref{Repo: serve(t, http.FileServer(http.Dir(dir))).URL, Name: "web"}, Pin{}, "1.2.0")

	testregistry.PushChart(t, host+"/charts/web:1.2.0", packed(t, "web", "1.2.0", "pushed again"))
	_, err := newFetcher(t, assets.Options{}).Fetch(t.Context(), Ref{OCI: at}, pinned.Pin())
	wantError(t, err, at+": it has changed since the cluster got version 1.2.0")
}
