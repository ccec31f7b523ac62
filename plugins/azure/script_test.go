//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/azuresim"
	"github.com/slipway/slipway/internal/cloudscript"
)

// TestScripts runs the built CLI against a simulated subscription for each script. Only on
// Linux can a variable have it trust the simulator's login.
func TestScripts(t *testing.T) {
	authority, err := azuresim.NewAuthority(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(authority.Close)
	cloudscript.Run(t, "azure", func(env *testscript.Env) cloudscript.Cloud {
		const secret = "the-client-secret"
		a := &account{Cloud: azuresim.New(secret), due: map[string]int{}}
		server := httptest.NewServer(a)
		env.Defer(server.Close)
		variables, err := authority.Env(server.URL)
		variables["AZURE_CLIENT_SECRET"], variables["SUB"] = secret, azuresim.Subscription
		for name, value := range variables {
			env.Setenv(name, value)
		}
		file := filepath.Join(env.WorkDir, "cluster.toml")
		text, unread := os.ReadFile(file)
		if err != nil || unread != nil {
			env.T().Fatal(err, unread)
		}
		expanded := strings.NewReplacer("$SUBSCRIPTION", azuresim.SubscriptionID, "$SUB", azuresim.Subscription).Replace(string(text))
		if err := os.WriteFile(file, fmt.Appendf([]byte(expanded), "[endpoints]\narm = %q\n", server.URL), 0o600); err != nil {
			env.T().Fatal(err)
		}
		return a.command
	})
}

type account struct {
	*azuresim.Cloud
	mu sync.Mutex
	// due counts the locks and races that are still to come, as "lock TYPE" and "race TYPE".
	due map[string]int
}

func (a *account) strikes(what string, r *http.Request) (left int, struck bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := what + " " + path.Base(path.Dir(r.URL.Path))
	if struck = r.Method == "PUT" && a.due[key] > 0; struck {
		a.due[key]--
	}
	return a.due[key], struck
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, struck := a.strikes("lock", r); struck {
		azuresim.Locked(w)
		return
	}
	if left, struck := a.strikes("race", r); struck {
		if err := a.race(r.URL.Path, fmt.Sprint("racer-", left)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	a.Cloud.ServeHTTP(w, r)
}

// race has another writer add a part of that name.
func (a *account) race(id, name string) error {
	switch path.Base(path.Dir(id)) {
	case "networkSecurityGroups":
		return a.AddRule(id, name, "Internet", 500)
	case "loadBalancers":
		return a.Edit(id, func(body object) { azuresim.Append(body, "properties", "backendAddressPools", object{"name": name}) })
	}
	return a.AddServices(name, id)
}

// command works on the subscription behind Slipway's back.
//
//	cloud list                        print "TYPE ID" for each resource
//	cloud fail METHOD TYPE CODE...    end the next such operations with those errors
//	cloud only-location               have operations followed by the header Location
//	cloud lock TYPE N                 answer the next N PUTs with the 429 for a locked resource
//	cloud race TYPE N                 write to the resource just before each of the next N PUTs
//	cloud due                         print how many of those are still to come
//	cloud group NAME
//	cloud network GROUP NAME RANGE
//	cloud add GROUP TYPE NAME
//	cloud machine GROUP NAME SUBNET
//	cloud services CLUSTER INTERFACE  do what the CCM does for two Services
//	cloud disk GROUP NAME TAGS MACHINE
//	cloud drop ID PATH                remove a member
//	cloud METHOD PATH [BODY]          print the reply
func (a *account) command(args []string) (out string, err error) {
	switch args[0] {
	case "list":
		for _, r := range a.Resources() {
			out += r.Type + " " + r.ID + "\n"
		}
	case "fail":
		a.Change(func(c *azuresim.Conditions) { c.Failures = map[string][]string{args[1] + " " + args[2]: args[3:]} })
	case "only-location":
		a.Change(func(c *azuresim.Conditions) { c.OnlyLocation = true })
	case "lock", "race":
		a.mu.Lock()
		defer a.mu.Unlock()
		a.due[args[0]+" "+args[1]], err = strconv.Atoi(args[2])
	case "due":
		out = fmt.Sprintln(a.stillDue(), "due")
	case "group":
		_, err = a.AddGroup(args[1], nil)
	case "network":
		_, err = a.AddNetwork(args[1], args[2], args[3])
	case "add":
		_, err = a.Add(args[1], args[2], args[3], object{})
	case "machine":
		err = a.AddMachine(args[1], args[2], args[3])
	case "services":
		err = a.AddServices(args[1], args[2])
	case "disk":
		err = a.AddDisk(args[1], args[2], args[3], args[4])
	case "drop":
		err = a.Edit(args[1], func(body object) { delete(azuresim.At(body, path.Dir(args[2])).(object), path.Base(args[2])) })
	default:
		var body object
		if len(args) > 2 {
			if err := json.Unmarshal([]byte(args[2]), &body); err != nil {
				return "", err
			}
		}
		reply, err := a.Do(args[0], args[1], body)
		text, _ := json.Marshal(reply) // it came from JSON
		return string(text), err
	}
	return out, err
}

func (a *account) stillDue() (n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, left := range a.due {
		n += left
	}
	a.Change(func(c *azuresim.Conditions) {
		for _, codes := range c.Failures {
			n += len(codes)
		}
	})
	return n
}
