package main

import "github.com/slipway/slipway/sdk"

// disk is a VM's own DataVolume.
type disk struct {
	head
	Status struct {
		Conditions []struct {
			Reason  string `json:"reason"`
			Message string `json:"message"`
		} `json:"conditions"`
	} `json:"status"`
}

// diskMends are for the reasons with which CDI waits for ever, while the VM says only that it is being provisioned.
var diskMends = map[string]string{
	"ErrClaimNotValid":      "set the pool's cloud.storage_class to one that exists, and whose StorageProfile has an access mode",
	"CloneWithoutSource":    "check the pool's image, and run the command again once that exists",
	"CloneValidationFailed": "check the pool's image, and that its disk_gb is no less than that needs",
}

func (d disk) trouble() error {
	for _, condition := range d.Status.Conditions {
		if mend := diskMends[condition.Reason]; mend != "" {
			return sdk.Fatal(mend, "its disk %s cannot be made: %s", d.Meta.Name, condition.Message)
		}
	}
	return nil
}
