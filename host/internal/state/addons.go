package state

// Addons is what is known of the cluster's add-ons.
type Addons struct{}
