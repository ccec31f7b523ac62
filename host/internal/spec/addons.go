package spec

// Addons is the [[addons]] groups.
type Addons struct{}

func readAddons(t *table) Addons {
	t.unavailable("addons")
	return Addons{}
}
