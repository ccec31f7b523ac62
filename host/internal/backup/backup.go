// Package backup writes and reads a cluster's backups.
//
// A backup is one file, encrypted with age. Inside are three lines and a stream:
//
//	slipway backup 1
//	the manifest, in JSON
//	the state, in JSON, as in its own file
//	etcd's snapshot, in gzip
//
// Every release must open the files of all earlier ones. A change that an earlier
// release would misread takes a new number in the first line.
package backup

import (
	"time"
)

const (
	// format is the number that this release writes, and the highest that it reads.
	format = 1
	magic  = "slipway backup "
)

// Manifest says what a backup is of.
type Manifest struct {
	Cluster string `json:"cluster"`
	ID      string `json:"id"`
	// Time is from just before the snapshot, which so has every earlier write.
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Kubernetes is the version that wrote the data.
	Kubernetes string `json:"kubernetes"`
}
