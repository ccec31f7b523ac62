package main

import (
	"cmp"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

var csiImage = sdk.Image{Repository: "anx-cr.io/anexia/csi-driver", Tags: []string{"0.2.0"}}

// nfsSteps run the status daemon, without which a mount that has locks fails. The
// system's own unit for that cannot be enabled.
var nfsSteps = []abi.NodeTask{
	{Name: "install NFS", Packages: []string{"nfs-common"}},
	{Name: "start the NFS status daemon", After: []string{"install NFS"}, Unit: &abi.Unit{Name: "slipway-nfs.service", Content: `[Unit]
Description=Locks for Anexia's NFS volumes
Requires=rpc-statd.service
After=rpc-statd.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/true

[Install]
WantedBy=multi-user.target
`}},
}

// addons offers the CSI driver as objects, since it has no chart.
func addons(req abi.AddonsRequest) (abi.AddonsResponse, error) {
	if !req.Cluster.CSI {
		return abi.AddonsResponse{}, nil
	}
	const driver, name = "csi.anx.io", "csi-driver-anexia"
	cloud, token := configOf(req.Cluster), csi.SecretKey{Name: name, Key: "token"}
	image, class := csiImage.For(req.Cluster), cmp.Or(cloud.StorageClass, "ENT2")
	manifests, err := csi.Driver{
		Cluster: req.Cluster, Name: driver, Prefix: name, Grows: true,
		Controller: csi.Pod{
			Image: image, Args: []string{"--components=controller", "--endpoint=" + csi.Socket}, SecretEnv: map[string]csi.SecretKey{"ANEXIA_TOKEN": token},
		},
		Node: csi.Pod{Image: image, Args: []string{"--components=node", "--endpoint=" + csi.Socket, "--nodeid=$(NODE)"}, NodeNameEnv: "NODE"},
		// The driver sets no tags, so destroy knows a volume by this prefix.
		ProvisionerArgs: []string{"--volume-name-prefix=" + volumePrefix(req.Cluster)},
		Class:           "anexia-" + strings.ToLower(class),
		Parameters:      map[string]string{driver + "/ads-class": class, driver + "/storage-server-identifier": cloud.StorageInterface},
	}.Manifests()
	secret := abi.Secret{Namespace: csi.Namespace, Name: name, Data: map[string]abi.Text{token.Key: sdk.Secret(credential, abi.PartToken, abi.QuoteNone)}}
	return abi.AddonsResponse{Secrets: []abi.Secret{secret}, Manifests: manifests}, err
}
