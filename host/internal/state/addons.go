package state

// Addons is the little that the releases themselves, in the cluster, cannot tell.
type Addons struct {
	// Releases may exist, and are in the order of their installation. Each is
	// recorded before the genesis pod hears of it.
	Releases []Release `json:"releases,omitempty"`
	// Charts pins what each source of a chart first gave.
	Charts map[string]ChartPin `json:"charts,omitempty"`
	// Running is the machine on which a genesis pod may be at work.
	Running string `json:"running,omitempty"`
	// Images is a digest of the bundle's images that were last brought to every node.
	Images string `json:"images,omitempty"`
}

// Release is what is kept of a helm release. It has none of its values.
type Release struct {
	// ID is "namespace/name".
	ID string `json:"id"`
	// Digest is of its chart and its values. It is empty until those are in.
	Digest string `json:"digest,omitempty"`
	// Hidden lists the values that have ever been secret, so that no plan shows an old one.
	Hidden []string `json:"hidden,omitempty"`
}

// ChartPin is one archive of a chart.
type ChartPin struct {
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}
