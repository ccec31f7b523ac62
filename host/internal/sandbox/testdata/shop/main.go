// Command shop is a well-behaved plugin on the SDK, for a cloud that sells servers.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var api = sdk.API{Endpoint: "api"}

type spec struct {
	Name sdk.Value[string] `json:"name,omitzero"`
}

type outputs struct {
	IP string `json:"ip"`
}

type record struct {
	ID, IP string
	Labels map[string]string
}

var server = sdk.Kind[spec, outputs]{
	Name:    "server",
	Fields:  []abi.Field{{Name: "name", Change: abi.ChangeUpdate}},
	Machine: true,
	Observe: func(cluster abi.Cluster, cursor string) (page sdk.Page[spec, outputs], err error) {
		var records []record
		err = api.JSON("GET", "/servers?after="+url.QueryEscape(cursor), nil, &records)
		for _, r := range records {
			if owner, ok := sdk.Classify(cluster, r.Labels); ok {
				page.Items = append(page.Items, sdk.Item[spec, outputs]{Owner: owner, ID: r.ID, Outputs: outputs{r.IP}})
			}
		}
		return page, err
	},
	Create: func(w sdk.Write[spec, outputs]) (sdk.Result[outputs], error) {
		var made record
		if err := api.JSON("POST", "/servers", record{ID: w.Spec.Name.Get(), Labels: sdk.Labels(w.Cluster, w.Name)}, &made); err != nil {
			return sdk.Result[outputs]{}, fmt.Errorf("ordering %s: %w", w.Name, err)
		}
		sdk.Logf(abi.LogInfo, "ordered %s", made.ID)
		return sdk.Result[outputs]{Pending: made.ID}, sdk.WriteFile("receipts/"+made.ID, []byte("paid"))
	},
	// Update passes the user's disk image through the cloud and into the folder.
	Update: func(w sdk.Write[spec, outputs]) (sdk.Result[outputs], error) {
		config, err := sdk.Decode[struct{ Disk string }](w.Cluster.Cloud)
		if err != nil {
			return sdk.Result[outputs]{}, err
		}
		disk, err := sdk.ReadUserFile(config.Disk)
		if err != nil {
			return sdk.Result[outputs]{}, err
		}
		reply, err := api.Do(sdk.Request{Method: "PUT", URL: "/servers/" + url.PathEscape(w.Actual.ID), Body: disk})
		if err != nil {
			return sdk.Result[outputs]{}, err
		}
		return sdk.Result[outputs]{Outputs: w.Actual.Outputs}, sdk.WriteFile("disk", reply.Body)
	},
	Delete: func(w sdk.Write[spec, outputs]) (string, error) {
		if err := api.JSON("DELETE", "/servers/"+url.PathEscape(w.Actual.ID), nil, nil); err != nil && sdk.Status(err) != 404 {
			return "", err
		}
		return "", sdk.RemoveFile("receipts/" + w.Actual.ID)
	},
	Poll: func(_ abi.Cluster, tokens []string) (progress []sdk.Progress[outputs], err error) {
		for _, token := range tokens {
			_, err := sdk.ReadFile("receipts/" + token)
			if errors.Is(err, fs.ErrNotExist) {
				err = errors.New("never ordered")
			}
			progress = append(progress, sdk.Progress[outputs]{State: abi.PollDone, Outputs: outputs{"10.0.0.2"}, Err: err})
		}
		return progress, nil
	},
}

func init() {
	sdk.Register(sdk.Plugin{
		Manifest: abi.Manifest{
			Name: "shop", Version: "1.0.0",
			Requires: []abi.Feature{abi.FeatureLocalCloud},
			Config:   []abi.ConfigKey{{Name: "disk", Type: abi.TypeFile}},
			Permissions: abi.Permissions{Endpoints: []abi.Endpoint{{
				Name: "api", Service: abi.FeatureLocalCloud,
				Rules: []abi.Rule{{Methods: []string{"GET", "POST", "PUT", "DELETE"}, Path: "/servers/**"}},
			}}},
		},
		Validate: func(req abi.ValidateRequest) []abi.Problem {
			if len(req.Pools) == 0 {
				return []abi.Problem{{Key: "workers", Message: "no\npools"}}
			}
			return nil
		},
		Model: func(abi.ModelRequest) (abi.ModelResponse, error) {
			task := server.Task("", spec{Name: sdk.MachineName()})
			return abi.ModelResponse{Templates: []abi.Template{{Tasks: []abi.Task{task}}}}, nil
		},
		Kinds: []sdk.AnyKind{server},
		Bootstrap: func(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
			receipts, err := sdk.ReadDir("receipts")
			if err != nil {
				return abi.BootstrapResponse{}, err
			}
			out, err := server.Outputs(req.Resources, req.Machine.Name)
			return abi.BootstrapResponse{NodeName: receipts[0].Name, NodeIP: out.IP}, err
		},
		Endpoint: func(req abi.EndpointRequest) (abi.EndpointResponse, error) {
			return abi.EndpointResponse{External: req.Cluster.Name + ":6443"}, nil
		},
	})
}

func main() {}
