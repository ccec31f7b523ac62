package sandbox

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

// offering is a plugin that answers with these add-ons, as well as with its manifest.
func offering(t *testing.T, interfaces, addons string, exports ...string) *Plugin {
	t.Helper()
	const permissions = `"permissions":{"credentials":[{"name":"token","scheme":"bearer","env":["TINY_TOKEN"]}]}`
	m, err := Compile(t.Context(), "tiny", describing(`,"interfaces":[`+interfaces+`],`+permissions+`,`+addons, exports...), Options{})
	must(t, err)
	t.Cleanup(func() { must(t, m.Close(context.Background())) })
	return m.Open(nil)
}

const soundAddons = `"secrets":[{"namespace":"kube-system","name":"cloud.key","data":{"token":[{"literal":"t="},{"secret":{"credential":"token","part":"token","quote":"json"}}]}}],` +
	`"charts":[{"name":"crds","namespace":"a","chart":"oci://example.com:5000/charts/crds","version":"v1.0.0-rc.1"},` +
	`{"name":"disks","namespace":"b","chart":"disks.v1","repo":"https://example.com/charts/","version":"2.3.4","values":{"n":1},` +
	`"patches":[{"template":"in/pod.yaml","kind":"Pod","merge":{"m":2}}],"images":["example.com/x/y:v1"]}],` +
	`"manifests":[{"apiVersion":"storage.k8s.io/v1","kind":"StorageClass","metadata":{"name":"fast"}}]`

func TestAddonsAreAnOptionalPartOfTheCCMInterface(t *testing.T) {
	got, err := offering(t, `"ccm"`, soundAddons, "ccm", "addons").Addons(t.Context(), abi.AddonsRequest{})
	wantJSON(t, got, err, "{"+soundAddons+"}")
	got, err = offering(t, `"ccm"`, soundAddons, "ccm").Addons(t.Context(), abi.AddonsRequest{})
	wantJSON(t, got, err, "{}")
	got, err = offering(t, "", soundAddons, "addons").Addons(t.Context(), abi.AddonsRequest{})
	wantJSON(t, got, err, "{}")
}

func TestAWantedStorageDriverMustCome(t *testing.T) {
	for _, exports := range [][]string{{"ccm", "addons"}, {"ccm"}} {
		_, err := offering(t, `"ccm"`, `"charts":[]`, exports...).Addons(t.Context(), abi.AddonsRequest{Cluster: abi.Cluster{CSI: true}})
		_ = wantError(t, err, abi.ErrorFatal, "plugin tiny: addons", "storage driver", "report this to the plugin's author")
	}
}

func TestOnlyAChartWillDoWhereTheUserCanAdjustOne(t *testing.T) {
	const manifests = `"manifests":[{"apiVersion":"storage.k8s.io/v1","kind":"CSIDriver","metadata":{"name":"disks"}}]`
	request := abi.AddonsRequest{Cluster: abi.Cluster{CSI: true}}
	got, err := offering(t, `"ccm"`, `"supports":["csi"],`+manifests, "ccm", "addons").Addons(t.Context(), request)
	wantJSON(t, got, err, "{"+manifests+"}")
	_, err = offering(t, `"ccm"`, `"supports":["csi","csi.values"],`+manifests, "ccm", "addons").Addons(t.Context(), request)
	_ = wantError(t, err, abi.ErrorFatal, "no chart for the storage driver")
}

func TestFaultyAddonsAreRefused(t *testing.T) {
	const oci, repo = "oci://example.com:5000/charts/crds", "https://example.com/charts/"
	for _, c := range []struct{ sound, faulty, want string }{
		{oci, "./charts/mine", "is not like oci://"},
		{oci, "/srv/chart.tgz", "is not like oci://"},
		{oci, "oci://example.com/../crds", "is not like oci://"},
		{oci, "oci://example.com", "is not like oci://"},
		{oci, oci + ":1.0.0", "is not like oci://"},
		{repo, "file:///srv/charts", "not a plain https URL"},
		{repo, "http://example.com", "not a plain https URL"},
		{repo, "https://me:word@example.com", "not a plain https URL"},
		{repo, "https://example.com/?a=b", "not a plain https URL"},
		{"disks.v1", "../disks", "not the name of a chart"},
		{"disks.v1", "--set=a", "not the name of a chart"},
		{"2.3.4", "^2.3", "not an exact version"},
		{"2.3.4", "", "not an exact version"},
		{"disks", "crds", "the release crds is there twice"},
		{"disks", strings.Repeat("d", 54), "at most 53"},
		{"disks", "di\x1bsks", `release name "di\x1bsks"`},
		{"b", "B", `the namespace "B"`},
		{"example.com/x/y:v1", "-y z", "not an image's name"},
		{"in/pod.yaml", "../Chart.yaml", "patch 1 needs"},
		{`{"m":2}`, `null`, "patch 1 needs"},
		{"cloud.key", "Cloud Key", "the namespace or the name"},
		{"json", "xml", `the quoting "xml"`},
		{"fast", "", "manifest 1 is not an object with"},
		{`{"n":1}`, `[1]`, "the values are not an object"},
		{`{"token":[`, `{"../token":[`, "cannot be a key"},
		{`"credential":"token"`, `"credential":"other"`, `no credential "other"`},
		{`"t="},{`, `"t=",`, "both a literal and a secret"},
		{`"manifests":[`, `"manifests":[3,`, "manifest 1 is not an object with"},
		{`"manifests":[`, `"manifests":[{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"kube-system","name":"cloud.key"}},`, "Secret kube-system/cloud.key is there twice"},
	} {
		t.Run(c.faulty, func(t *testing.T) {
			sound, faulty := c.sound, c.faulty
			if !strings.Contains(sound, `"`) {
				text, _ := json.Marshal(faulty)
				sound, faulty = `"`+sound+`"`, string(text)
			}
			_, err := offering(t, `"ccm"`, strings.Replace(soundAddons, sound, faulty, 1), "ccm", "addons").Addons(t.Context(), abi.AddonsRequest{})
			if e := wantError(t, err, abi.ErrorFatal, "its add-ons are invalid", c.want); strings.Contains(e.Message, "\x1b") {
				t.Errorf("the error is not safe to print: %q", err)
			}
		})
	}
}
