package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	// reservationSeconds outlasts reuseWithin and the 30 minutes for which the host may
	// hold a write back. The Engine is known to give one address to two VMs if asked.
	reservationSeconds = 3600
	reuseWithin        = 15 * time.Minute
)

// reservation is an address that the Engine holds for a VM.
type reservation struct {
	Address string `json:"address"`
	// Made is by the Engine's clock.
	Made time.Time `json:"made"`
}

func reservationPath(w vmWrite) string { return "reservations/" + cloudName(w.Cluster, w.Name) }

// keep saves the address of an order that was turned away for now. With a new one for
// each try, the host's retries would use up the prefix, also for its other users.
func (r reservation) keep(w vmWrite) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return sdk.WriteFile(reservationPath(w), text)
}

// addressFor returns the reservation that was kept, if it is fresh, or else a new one.
// It forgets the one that was kept, so that no two orders which may arrive share it.
func addressFor(w vmWrite) (r reservation, now time.Time, err error) {
	text, err := sdk.ReadFile(reservationPath(w))
	if err == nil {
		if now, err = engineTime(w.Cluster); err != nil {
			return r, now, err
		}
		if err := sdk.RemoveFile(reservationPath(w)); err != nil || json.Unmarshal(text, &r) == nil && now.Sub(r.Made) <= reuseWithin {
			return r, now, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return r, now, err
	}
	r, err = reserve(w.Cluster, w.Spec.place)
	return r, r.Made, err
}

// reserve relies on the host to send one reservation at a time.
func reserve(cluster abi.Cluster, p place) (r reservation, err error) {
	body, err := json.Marshal(object{
		"location_identifier": p.Location, "vlan_identifier": p.VLAN, "prefix_identifier": p.Prefix, "count": 1, "reservation_period": reservationSeconds,
	})
	if err != nil {
		return r, err
	}
	reply, err := api.Do(sdk.Request{Method: "POST", URL: pathReserve, Header: map[string]string{"content-type": "application/json"}, Body: body})
	if err != nil {
		return r, err
	}
	reserved, err := readPage[struct {
		Address string `json:"text"`
	}](reply.Body)
	if err != nil {
		return r, fmt.Errorf("reserving an address: %w", err)
	} else if len(reserved.items) == 0 {
		return r, &abi.Error{
			Class: abi.ErrorCapacity, Message: fmt.Sprintf("the prefix %s has no free address", nodeRange(cluster)),
			Mend: "free some, or wait an hour for unused reservations to lapse, and apply again",
		}
	}
	r.Address = reserved.items[0].Address
	r.Made, err = timeOf(reply)
	return r, err
}
