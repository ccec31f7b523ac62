package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
)

const maxMemoryGB = 1024

// defaultZones are only names: all machines are on the one host.
var defaultZones = []string{"a", "b", "c"}

// memoryOf reads a type such as "4gb". With no type there is no cap, which is 0.
func memoryOf(machineType string) (gb int, ok bool) {
	if machineType == "" {
		return 0, true
	}
	gb, err := strconv.Atoi(strings.TrimSuffix(machineType, "gb"))
	return gb, err == nil && gb >= 1 && gb <= maxMemoryGB && machineType == strconv.Itoa(gb)+"gb"
}

func validatePool(pool abi.Pool) (problems []abi.Problem) {
	if _, ok := memoryOf(pool.Settings.Type); !ok {
		problems = append(problems, abi.Problem{
			Key: pool.Table() + ".type", Message: fmt.Sprintf("the local cloud has no type %q", pool.Settings.Type),
			Mend: fmt.Sprintf(`write the most memory that a machine may use, from "1gb" to "%dgb"`, maxMemoryGB),
		})
	}
	for _, zone := range pool.Zones {
		if zone == "" || len(zone) > 63 || strings.Trim(zone, "-") != zone || strings.Trim(zone, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			problems = append(problems, abi.Problem{
				Key: pool.Table() + ".zones", Message: fmt.Sprintf("%q cannot be a zone's name", zone),
				Mend: "use at most 63 lower-case letters, digits and inner hyphens",
			})
		}
	}
	return problems
}

// kubeletArgs gives a Node the labels that it would have from a cloud's CCM.
func kubeletArgs(m abi.Machine) map[string]string {
	labels := "topology.kubernetes.io/zone=" + m.Zone
	if m.Settings.Type != "" {
		labels += ",node.kubernetes.io/instance-type=" + m.Settings.Type
	}
	return map[string]string{"node-labels": labels}
}
