//go:build !linux

package main

import (
	"math"
	"os"
)

// peakMiB is unknown, which JSON refuses: the benchmarks need Linux.
func peakMiB(*os.ProcessState) float64 { return math.NaN() }
