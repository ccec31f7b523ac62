package spec

// CSIOptions are the keys of [csi] that only the host acts on.
type CSIOptions struct{}

func readCSI(t *table) (bool, CSIOptions) {
	t.unavailable("csi")
	return false, CSIOptions{}
}
