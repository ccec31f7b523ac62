//go:build e2e && linux

package fleet

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/hetznersim"
)

// script is what one script has to itself.
type script struct {
	*rig
	namespace   string
	cloud       *cloud
	controllers map[string]*process
}

func (r *rig) newScript(env *testscript.Env, shared *process) *script {
	s := &script{
		rig: r, namespace: strings.TrimPrefix(filepath.Base(env.WorkDir), "script-"),
		cloud: &cloud{Cloud: hetznersim.New(hetznersim.Options{Token: token})}, controllers: map[string]*process{"shared": shared},
	}
	r.clouds.byName.Store(s.namespace, s.cloud)
	env.Values["script"] = s
	return s
}

func scriptOf(ts *testscript.TestScript) *script { return ts.Value("script").(*script) }

// look returns what one of these says:
//
//	kubectl ARGS...       in the script's namespace, unless they name another
//	ready CLUSTER         the status, reason and message of its condition Ready, if that is of its generation
//	inventory, requests   what the cloud has, and what it has been asked
//	get CONTROLLER PATH   an HTTP status and body
//	log CONTROLLER
func (s *script) look(ts *testscript.TestScript, args []string) (string, error) {
	switch args[0] {
	case "kubectl":
		cmd := s.server.Kubectl(append([]string{"--namespace", s.namespace}, args[1:]...)...)
		cmd.Dir = ts.MkAbs(".")
		out, err := cmd.CombinedOutput()
		return string(out), err
	case "ready":
		const ready = `{.status.conditions[?(@.type=="Ready")]`
		out, err := s.look(ts, append([]string{"kubectl", "get", "cluster", "--output",
			"jsonpath={.metadata.generation} " + ready + ".observedGeneration} " + ready + ".status} " + ready + ".reason}: " + ready + ".message}"}, args[1:]...))
		if parts := strings.SplitN(out, " ", 3); len(parts) == 3 && parts[0] == parts[1] {
			return parts[2], err
		}
		return "stale: " + out, err
	case "inventory":
		return strings.Join(s.cloud.Inventory(), "\n"), nil
	case "requests":
		return strings.Join(s.cloud.seen(), "\n"), nil
	case "get":
		return s.controllers[args[1]].get(args[2]), nil
	case "log":
		return s.controllers[args[1]].log(), nil
	}
	return "", fmt.Errorf("there is no way to look at %q", args[0])
}

func await(ts *testscript.TestScript, what string, holds func() (string, bool)) {
	for deadline := time.Now().Add(patience); ; time.Sleep(300 * time.Millisecond) {
		if out, ok := holds(); ok {
			_, _ = fmt.Fprint(ts.Stdout(), out)
			return
		} else if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s, and last saw:\n%s", what, out)
		}
	}
}

// looking makes a command of a way to look.
func looking(name string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		out, err := scriptOf(ts).look(ts, append([]string{name}, args...))
		if _, _ = fmt.Fprint(ts.Stdout(), out); neg != (err != nil) {
			ts.Fatalf("%s ended with the error %v", name, err)
		}
	}
}

var commands = map[string]func(*testscript.TestScript, bool, []string){
	"kubectl": looking("kubectl"), "ready": looking("ready"), "inventory": looking("inventory"),
	"requests": looking("requests"), "get": looking("get"), "log": looking("log"),

	// [!] await PATTERN LOOK... looks until the pattern is there, or is not.
	"await": func(ts *testscript.TestScript, neg bool, args []string) {
		pattern := regexp.MustCompile("(?m)" + args[0])
		await(ts, args[0], func() (string, bool) {
			out, err := scriptOf(ts).look(ts, args[1:])
			return out, err == nil && pattern.MatchString(out) != neg
		})
	},
	// cluster NAME [FIELD...] applies a Cluster on the script's cloud. The fields are lines of YAML, which replace those of the spec.
	"cluster": func(ts *testscript.TestScript, _ bool, args []string) {
		spec := map[string]string{
			"provider": "hetzner", "cloud": "{location: fsn1}", "endpoints": fmt.Sprintf("{api: %q}", ts.Getenv("CLOUD")+hetznersim.BasePath),
			"fleet": "{secret: hetzner, until: infra}",
		}
		for _, field := range args[1:] {
			key, value, _ := strings.Cut(os.Expand(field, ts.Getenv), ": ")
			spec[key] = value
		}
		text := "apiVersion: slipway.dev/v1alpha1\nkind: Cluster\nmetadata: {name: " + args[0] + "}\nspec:\n"
		for key, value := range spec {
			if value != "" {
				text += "  " + key + ": " + value + "\n"
			}
		}
		ts.Check(os.WriteFile(ts.MkAbs(args[0]+".yaml"), []byte(text), 0o600))
		looking("kubectl")(ts, false, []string{"apply", "--filename", args[0] + ".yaml", "--namespace", ts.Getenv("NS")})
	},
	// lose NAME deletes the server whose name starts so, and sets $LOST to its whole name.
	"lose": func(ts *testscript.TestScript, _ bool, args []string) {
		cloud := scriptOf(ts).cloud
		all := cloud.Resources()
		server := all[slices.IndexFunc(all, func(r hetznersim.Resource) bool { return r.Kind == "server" && strings.HasPrefix(r.Name, args[0]) })]
		_, err := cloud.Do(http.MethodDelete, fmt.Sprint("/servers/", server.ID), "")
		ts.Check(err)
		ts.Setenv("LOST", server.Name)
	},
	// wipe puts an empty project in the place of the script's.
	"wipe": func(ts *testscript.TestScript, _ bool, _ []string) {
		s := scriptOf(ts)
		s.cloud = &cloud{Cloud: hetznersim.New(hetznersim.Options{Token: token})}
		s.clouds.byName.Store(s.namespace, s.cloud)
	},
	// swallow [LINE] has the cloud carry out such requests, and never answer them.
	"swallow": func(ts *testscript.TestScript, _ bool, args []string) {
		cloud := scriptOf(ts).cloud
		cloud.mu.Lock()
		defer cloud.mu.Unlock()
		cloud.swallowed = strings.Join(args, " ")
	},
	// forget empties the list of requests.
	"forget": func(ts *testscript.TestScript, _ bool, _ []string) {
		cloud := scriptOf(ts).cloud
		cloud.mu.Lock()
		defer cloud.mu.Unlock()
		cloud.requests = nil
	},
	// resyncs N waits for as long as so many resyncs of the shared controller can take.
	"resyncs": func(ts *testscript.TestScript, _ bool, args []string) {
		n, err := strconv.Atoi(args[0])
		ts.Check(err)
		time.Sleep(time.Duration(n) * 2500 * time.Millisecond)
	},
	// keep VARIABLE sets it to the last command's output.
	"keep": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
	},
	// controller NAME FLAG... starts one, which ends with the script.
	"controller": func(ts *testscript.TestScript, _ bool, args []string) {
		s := scriptOf(ts)
		p, err := s.start(args[1:]...)
		ts.Check(err)
		s.controllers[args[0]] = p
		ts.Defer(func() {
			p.end()
			ts.Logf("the log of %s:\n%s", args[0], p.log())
		})
	},
	// signal CONTROLLER KILL|TERM|STOP|CONT
	"signal": func(ts *testscript.TestScript, _ bool, args []string) {
		signals := map[string]os.Signal{"KILL": syscall.SIGKILL, "TERM": syscall.SIGTERM, "STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT}
		ts.Check(scriptOf(ts).controllers[args[0]].cmd.Process.Signal(signals[args[1]]))
	},
	// ended CONTROLLER waits for its end, and prints how it came.
	"ended": func(ts *testscript.TestScript, _ bool, args []string) {
		p := scriptOf(ts).controllers[args[0]]
		await(ts, "its end", func() (string, bool) {
			select {
			case <-p.ended:
				return p.cmd.ProcessState.String(), true
			default:
				return p.log(), false
			}
		})
	},
}
