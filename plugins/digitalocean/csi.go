package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

var csiImage = sdk.Image{Repository: "docker.io/digitalocean/do-csi-plugin", Tags: []string{"v4.16.0"}}

// addons offers the CSI driver, which has no chart.
func addons(req abi.AddonsRequest) (abi.AddonsResponse, error) {
	if !req.Cluster.CSI {
		return abi.AddonsResponse{}, nil
	}
	const name, udev = "digitalocean-csi", "/etc/udev/rules.d"
	image, token := csiImage.For(req.Cluster), csi.SecretKey{Name: name, Key: "token"}
	manifests, err := csi.Driver{
		Cluster: req.Cluster, Name: "dobs.csi.digitalocean.com", Prefix: name, Class: "do-block-storage", Attaches: true, Grows: true,
		ProvisionerArgs: []string{"--default-fstype=ext4"},
		Controller: csi.Pod{
			Image: image, SecretEnv: map[string]csi.SecretKey{"TOKEN": token},
			// With the tag, destroy knows a volume also while it is attached to nothing.
			Args: []string{"--endpoint=" + csi.Socket, "--token=$(TOKEN)", "--do-tag=" + volumeTag(req.Cluster), "--default-volumes-page-size=200"},
		},
		Node: csi.Pod{
			Image: image, Args: []string{"--endpoint=" + csi.Socket},
			// By this rule, DigitalOcean's images would mount each volume before the driver does.
			HostPaths: []string{udev}, Init: []string{"rm", "-f", udev + "/99-digitalocean-automount.rules"},
		},
	}.Manifests()
	return abi.AddonsResponse{
		Secrets:   []abi.Secret{{Namespace: csi.Namespace, Name: token.Name, Data: map[string]abi.Text{token.Key: sdk.Secret(credential, abi.PartToken, abi.QuoteNone)}}},
		Manifests: manifests,
	}, err
}
