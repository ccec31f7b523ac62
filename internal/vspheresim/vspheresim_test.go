package vspheresim_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/vspheresim"
)

const password = "the-vcenter-s-password-7c1f09b2"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWhatGovmomiWouldNotSendIsRefused(t *testing.T) {
	v := must(vspheresim.New(password))
	defer v.Close()
	const (
		cpus, memory = "<numCPUs>2</numCPUs>", "<memoryMB>4096</memoryMB>"
		clone        = `<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><Body>
			<CloneVM_Task xmlns="urn:vim25"><_this type="VirtualMachine">vm-1</_this><folder type="Folder">group-2</folder><name>a</name>
			<spec><location></location><template>false</template><config>` + cpus + memory + `
			<extraConfig xsi:type="OptionValue"><key>k</key></extraConfig></config><powerOn>false</powerOn></spec></CloneVM_Task></Body></Envelope>`
		category = `{"create_spec": {"name": "a", "cardinality": "SINGLE"}}`
	)
	for name, c := range map[string]struct{ path, body, old, new, complaint string }{
		"misspelt":      {"/sdk", clone, memory, "<memoryMb>4096</memoryMb>", "memoryMb"},
		"misordered":    {"/sdk", clone, cpus + memory, memory + cpus, "memoryMB"},
		"repeated":      {"/sdk", clone, cpus, cpus + cpus, "numCPUs"},
		"missing":       {"/sdk", clone, "<powerOn>false</powerOn>", "", "powerOn"},
		"mistyped":      {"/sdk", clone, `"OptionValue"`, `"OptionVaule"`, "extraConfig"},
		"namespace":     {"/sdk", clone, "urn:vim25", "urn:vim", "urn:vim25"},
		"misspelt JSON": {"/rest/com/vmware/cis/tagging/category", category, "cardinality", "cardinalty", "cardinalty"},
	} {
		send := func(body string) []string {
			before := len(v.Violations())
			v.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, c.path, strings.NewReader(body)))
			return v.Violations()[before:]
		}
		if got := send(c.body); len(got) > 0 {
			t.Errorf("%s: the sound request is refused: %q", name, got)
		}
		if got := send(strings.Replace(c.body, c.old, c.new, 1)); len(got) != 1 || !strings.Contains(got[0], c.complaint) {
			t.Errorf("%s: want a complaint of %s, got %q", name, c.complaint, got)
		}
	}
}

// The tests that a volume outlives its VM would otherwise prove nothing.
func TestDestroyingAVMLosesTheVolumeThatIsAttached(t *testing.T) {
	v, ctx := must(vspheresim.New(password)), t.Context()
	defer v.Close()
	admin := must(v.Admin(ctx))
	vm := must(admin.AddVM(ctx, "node"))
	if err := admin.AddVolume(ctx, "data", vm, "cluster"); err != nil {
		t.Fatal(err)
	}
	exists := func() bool {
		return slices.ContainsFunc(must(admin.Resources(ctx)), func(r vspheresim.Resource) bool { return r.Kind == "volume" })
	}
	before := exists()
	must(admin.Done(vm.Destroy(ctx)))
	if after := exists(); !before || after {
		t.Errorf("the volume exists before: %t, and after: %t", before, after)
	}
}
