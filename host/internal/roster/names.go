package roster

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/slipway/slipway/abi"
)

const (
	// alphabet has no vowels, so that no word is spelt, and no look-alikes.
	alphabet     = "bcdfghjklmnpqrstvwxz2456789"
	suffixLength = 5
	suffixes     = 27 * 27 * 27 * 27 * 27
)

// Name returns the name of a cluster's serial-th machine.
//
// The suffix comes from a shuffle of all suffixes that the cluster's random ID
// picks. So it looks random, yet no suffix comes twice, and apply gives the
// names that plan showed.
func Name(cluster abi.Cluster, pool string, serial int) string {
	seed := sha256.Sum256([]byte(cluster.ID))
	offset := binary.BigEndian.Uint64(seed[:]) % suffixes
	// Any stride that is no multiple of 3 visits all 3^15 suffixes.
	stride := binary.BigEndian.Uint64(seed[8:])%(suffixes/3)*3 + 1
	n := (offset + stride*uint64(serial)) % suffixes

	suffix := make([]byte, suffixLength)
	for i := range suffix {
		suffix[i] = alphabet[n%uint64(len(alphabet))]
		n /= uint64(len(alphabet))
	}
	return fmt.Sprintf("%s-%s-%s", cluster.Name, pool, suffix)
}

// Suffix returns the end of a machine's name, which no other machine of its
// cluster has ever had.
func Suffix(machine string) string {
	return machine[max(0, len(machine)-suffixLength):]
}
