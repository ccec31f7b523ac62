package vspheresim

import (
	"fmt"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// runGuests has each new guest report what is not its address, and in time what is.
func (v *VCenter) runGuests() {
	for r, reads := range v.guests {
		vm, exists := v.ctx.Map.Get(r).(*simulator.VirtualMachine)
		if !exists {
			delete(v.guests, r)
			continue
		}
		nic := types.GuestNicInfo{DeviceConfigId: 4000, Connected: true, IpAddress: []string{"fe80::1", "169.254.7.7", VirtualAddress, PodAddress}}
		v.guests[r]++
		if reads >= v.conditions.GuestReads {
			delete(v.guests, r)
			v.leases++
			nic.IpAddress = append(nic.IpAddress, fmt.Sprintf("10.0.%d.%d", 1+v.leases/250, 1+v.leases%250))
		}
		bridge := types.GuestNicInfo{DeviceConfigId: -1, Connected: true, IpAddress: []string{"10.0.0.99"}}
		vm.Guest.Net, vm.Guest.IpAddress = []types.GuestNicInfo{bridge, nic}, VirtualAddress
		vm.Summary.QuickStats.UptimeSeconds = int32(v.conditions.Uptime.Seconds())
	}
}
