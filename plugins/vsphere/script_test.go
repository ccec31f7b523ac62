//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	govmomi "github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/slipway/slipway/internal/cloudscript"
	"github.com/slipway/slipway/internal/vspheresim"
)

// TestScripts runs the built CLI against a simulated vCenter for each script.
func TestScripts(t *testing.T) {
	const password = `a "password" with <&> and \`
	cloudscript.Run(t, "vsphere", func(env *testscript.Env) cloudscript.Cloud {
		v, err := vspheresim.New(password)
		if err != nil {
			env.T().Fatal(err)
		}
		s := &site{VCenter: v, dir: env.WorkDir}
		server := httptest.NewServer(s)
		env.Defer(func() {
			server.Close()
			if v.Close(); len(v.Violations()) > 0 {
				t.Errorf("%s: %q", s.dir, v.Violations())
			}
		})
		s.url = server.URL
		env.Setenv("GOVC_URL", "vcenter.invalid")
		env.Setenv("GOVC_USERNAME", vspheresim.User)
		env.Setenv("GOVC_PASSWORD", password)
		return s.command
	})
}

type site struct {
	*vspheresim.VCenter
	dir, url string

	mu    sync.Mutex
	calls []string
	// before has what happens, once, just before a call is next served.
	before map[string]func(r *http.Request, body []byte)
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the simulator refuses what is cut short
	call := vspheresim.Call(r, body)
	s.mu.Lock()
	s.calls = append(s.calls, call)
	hook := s.before[call]
	delete(s.before, call)
	s.mu.Unlock()
	if hook != nil {
		hook(r, body)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.VCenter.ServeHTTP(w, r)
}

// writeFile writes cluster.toml. A line takes the place of the default with that key, and a bare key drops it.
func (s *site) writeFile(lines []string) error {
	text := fmt.Sprintf(`name = "demo"
provider = "vsphere"
endpoints.vcenter = %q
api.address = %q
api.kube_vip = true
cloud.datacenter = %q
cloud.resource_pool = %q
cloud.datastore = %q
cloud.network = %q
cloud.template = %q
`, s.url, vspheresim.VirtualAddress, vspheresim.Datacenter, vspheresim.Cluster, vspheresim.Datastore, vspheresim.Network, vspheresim.Template)
	for _, line := range lines {
		key, _, hasValue := strings.Cut(line, "=")
		text = regexp.MustCompile("(?m)^"+regexp.QuoteMeta(key)+" = .*").ReplaceAllString(text, "")
		if hasValue {
			text += line + "\n"
		}
	}
	return os.WriteFile(filepath.Join(s.dir, "cluster.toml"), []byte(text), 0o600)
}

// command works on the vCenter behind Slipway's back.
//
//	cloud file LINE...     write cluster.toml
//	cloud calls            print the CLI's calls since the last time
//	cloud await CALL       wait until that is among them
//	cloud set [WORD...]    replace the conditions
//	cloud expire CALL      end all logins just before the next such call
//	cloud twice CALL       have the next such call arrive twice
//	cloud squat            make a stranger's VM with the name of the next clone
//
// The rest are those of [site.administer].
func (s *site) command(args []string) (out string, err error) {
	on := func(call string, hook func(*http.Request, []byte)) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.before = map[string]func(*http.Request, []byte){call: hook}
	}
	switch args[0] {
	case "file":
		err = s.writeFile(args[1:])
	case "calls":
		s.mu.Lock()
		defer s.mu.Unlock()
		out, s.calls = strings.Join(s.calls, "\n")+"\n", nil
	case "await":
		for began, seen := time.Now(), false; !seen; time.Sleep(10 * time.Millisecond) {
			if time.Since(began) > 5*time.Minute {
				return "", errors.New("there was no " + args[1])
			}
			s.mu.Lock()
			seen = slices.Contains(s.calls, args[1])
			s.mu.Unlock()
		}
	case "set":
		s.Change(func(c *vspheresim.Conditions) { *c = conditions(args[1:]) })
	case "expire":
		on(args[1], func(*http.Request, []byte) { s.ExpireLogins() })
	case "twice":
		on(args[1], func(r *http.Request, body []byte) {
			r.Body = io.NopCloser(bytes.NewReader(body))
			s.VCenter.ServeHTTP(httptest.NewRecorder(), r)
		})
	case "squat":
		on("CloneVM_Task", func(_ *http.Request, body []byte) {
			list, _ := s.administer("list") // the script fails if there is no stranger
			name := regexp.MustCompile(`<name>(.*?)</name>`).FindSubmatch(body)[1]
			_, _ = s.administer("vm", regexp.MustCompile(`slipway-demo-\w+`).FindString(list)+"/"+string(name))
		})
	default:
		return s.administer(args[0], args[1:]...)
	}
	return out, err
}

func conditions(words []string) (c vspheresim.Conditions) {
	const never = 1 << 30
	for _, word := range words {
		switch word {
		case "small-pages":
			c.PageSize = 1
		case "stalled-clones":
			c.CloneTime = time.Hour
		case "slow-guests":
			c.GuestReads = 5
		case "silent-guests":
			c.GuestReads = never
		case "long-up":
			c.Uptime = time.Hour
		case "no-memory":
			c.NoMemory = true
		default:
			c.Forbidden = word
		}
	}
	return c
}

// administer uses govmomi's clients.
//
//	cloud list                       print each resource
//	cloud vm PATH, template PATH     make one
//	cloud volume NAME VM CLUSTER...  make a volume, which is attached unless VM is "-"
//	cloud tag CATEGORY NAME          make a tag
//	cloud VERB VM [NAME]             off, destroy, snapshot, unsnapshot, move, rename NAME or hardware NAME
func (s *site) administer(verb string, args ...string) (out string, err error) {
	ctx := context.Background()
	admin, err := s.Admin(ctx)
	if err != nil {
		return "", err
	}
	switch verb {
	case "list":
		all, err := admin.Resources(ctx)
		for _, r := range all {
			out += strings.TrimSpace(r.Kind+" "+r.Name+" "+strings.TrimPrefix(r.Details, r.Name+" ")) + "\n"
		}
		return out, err
	case "vm":
		_, err = admin.AddVM(ctx, args[0])
		return "", err
	case "template":
		return "", admin.AddTemplate(ctx, args[0])
	case "tag":
		_, err = admin.Tags.CreateTag(ctx, &tags.Tag{CategoryID: args[0], Name: args[1]})
		return "", err
	case "volume":
		var machine *govmomi.VirtualMachine
		if args[1] != "-" {
			if machine, err = admin.VirtualMachine(ctx, args[1]); err != nil {
				return "", err
			}
		}
		return "", admin.AddVolume(ctx, args[0], machine, args[2:]...)
	}
	machine, err := admin.VirtualMachine(ctx, args[0])
	if err != nil {
		return "", err
	}
	elsewhere, err := admin.Folder(ctx, "/"+vspheresim.Datacenter+"/vm/"+vspheresim.Folder)
	if err != nil {
		return "", err
	}
	switch verb {
	case "off":
		_, err = admin.Done(machine.PowerOff(ctx))
	case "destroy":
		_, err = admin.Done(machine.Destroy(ctx))
	case "snapshot":
		_, err = admin.Done(machine.CreateSnapshot(ctx, "backup", "", false, false))
	case "unsnapshot":
		_, err = admin.Done(machine.RemoveAllSnapshot(ctx, nil))
	case "move":
		_, err = admin.Done(elsewhere.MoveInto(ctx, []types.ManagedObjectReference{machine.Reference()}))
	case "hardware":
		_, err = admin.Done(machine.Reconfigure(ctx, types.VirtualMachineConfigSpec{Version: args[1]}))
	case "rename":
		_, err = admin.Done(machine.Rename(ctx, args[1]))
	default:
		err = fmt.Errorf("unknown verb %q", verb)
	}
	return "", err
}
