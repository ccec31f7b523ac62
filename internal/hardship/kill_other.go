//go:build unix && !linux

package hardship

import "errors"

func killAtWrite(string) error { return errors.New("a kill at a write needs Linux") }
