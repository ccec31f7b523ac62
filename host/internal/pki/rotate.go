package pki

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/slipway/slipway/host/internal/lifecycle"
)

// Enter returns the keys for a phase of a rotation, given those of the phase
// before. Only the certificate authorities change.
func (p PKI) Enter(phase lifecycle.RotationPhase, now time.Time) (*PKI, error) {
	for _, set := range []*Keyset{&p.Kubernetes, &p.Etcd, &p.FrontProxy} {
		switch phase {
		case lifecycle.TrustNew:
			key, err := set.successor(now)
			if err != nil {
				return nil, fmt.Errorf("making a new CA: %w", err)
			}
			set.Keys = append(slices.Clone(set.Keys), key)
		case lifecycle.SignWithNew:
			set.Primary = set.Keys[len(set.Keys)-1].ID
		case lifecycle.DistrustOld:
			set.Keys = []Key{set.PrimaryKey()}
		}
	}
	return &p, nil
}

func (s Keyset) successor(now time.Time) (Key, error) {
	old, err := Parse(s.PrimaryKey().Public)
	if err != nil {
		return Key{}, err
	}
	serial, err := strconv.Atoi(s.Keys[len(s.Keys)-1].ID)
	if err != nil {
		return Key{}, err
	}
	key, err := newCA(old.Subject.CommonName, now)
	key.ID = strconv.Itoa(serial + 1)
	return key, err
}
