package state

// Rotation is a rotation of the certificate authorities that has begun.
type Rotation struct{}
