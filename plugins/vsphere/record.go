package main

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// A clone takes minutes, during which nothing in vCenter says what it will become, and
// a VM that is off does not say whether it was ever on. So from before the clone until
// the guest has its address, a machine has a file that holds a token to go on from.

const records = "unfinished"

func recordPath(cluster abi.Cluster, machine string) string {
	return records + "/" + cluster.ID + "-" + machine
}

func saveRecord(w vmWrite) error {
	return sdk.WriteFile(recordPath(w.Cluster, w.Name), []byte(wait{Template: w.Spec.Template}.token()))
}

func dropRecord(w vmWrite) error { return sdk.RemoveFile(recordPath(w.Cluster, w.Name)) }

// readRecords returns the token of each machine that has one.
func readRecords(cluster abi.Cluster) (map[string]string, error) {
	files, err := sdk.ReadDir(records)
	tokens := map[string]string{}
	for _, file := range files {
		if machine, ok := strings.CutPrefix(file.Name, cluster.ID+"-"); ok {
			token, err := sdk.ReadFile(recordPath(cluster, machine))
			if errors.Is(err, fs.ErrNotExist) {
				continue // the machine has been finished meanwhile
			} else if err != nil {
				return nil, err
			}
			tokens[machine] = string(token)
		}
	}
	return tokens, err
}
