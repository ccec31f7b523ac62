package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/sdk"
)

var regionZones = listing[string]{ec2, "DescribeAvailabilityZones", "availabilityZoneInfo/item/zoneName", 0}

func zonePin(slot int) string { return fmt.Sprintf("zone/%d", slot) }

// zones returns the cluster's zones. The list only ever grows at its end, since
// a zone's place in it decides its subnets' ranges.
func (c *chooser) zones(pools []pool) (zones []string, _ error) {
	for c.Earlier[zonePin(len(zones))] != "" {
		zones = append(zones, c.Earlier[zonePin(len(zones))])
	}
	known := len(zones)
	for _, p := range pools {
		zones = appendNew(zones, p.Zones...)
	}
	if known > 0 && len(zones) == known {
		return zones, nil
	}
	all, err := regionZones.all(where("zone-type", "availability-zone").where("state", "available"))
	if err != nil {
		return nil, err
	}
	slices.Sort(all)
	for _, zone := range zones[known:] {
		if !slices.Contains(all, zone) {
			return nil, sdk.Fatal("choose among "+strings.Join(all, ", "), "%s has no zone %q", c.cloud.Region, zone)
		}
	}
	served := func(zone string) (count int) {
		for _, p := range pools {
			if slices.Contains(p.machineType.Zones, zone) {
				count++
			}
		}
		return count
	}
	slices.SortStableFunc(all, func(a, b string) int { return served(b) - served(a) })
	if zones = appendNew(zones, all...)[:max(len(zones), min(wantedZones, len(all)))]; len(zones) > maxZones {
		return nil, sdk.Fatal("use fewer", "the cluster would be in %d zones, and the limit is %d", len(zones), maxZones)
	}
	for slot := known; slot < len(zones); slot++ {
		c.New[zonePin(slot)] = zones[slot]
	}
	return zones, nil
}

func appendNew(list []string, more ...string) []string {
	for _, entry := range more {
		if !slices.Contains(list, entry) {
			list = append(list, entry)
		}
	}
	return list
}
