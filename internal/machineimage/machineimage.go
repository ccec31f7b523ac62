// Package machineimage makes the root file system of the local cloud's machines.
//
// The image is what a cloud would offer: Debian with systemd and sshd, and
// nothing of Kubernetes. It holds no identity, and nothing that confines it.
package machineimage

// Version names the recipe. Raise it with every change to what [Build] makes,
// so that cached images are made again.
const Version = "1"
