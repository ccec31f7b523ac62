// Package moto installs and runs moto, an emulator of AWS, for tests.
//
// Installing needs the network, and is a step of its own so that tests can run without one:
//
//	go run ./internal/moto/install
package moto

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/slipway/slipway/internal/conda"
)

const version = "5.1.22"

var program = conda.Program{Name: "moto", Version: version, Variable: "SLIPWAY_MOTO", Packages: []string{"moto==" + version, "flask", "flask-cors"}}

// Install fetches moto from conda-forge unless it is there already, and returns its folder.
func Install(ctx context.Context, progress io.Writer) (string, error) {
	return program.Install(ctx, progress)
}

// Models returns the folder of botocore's descriptions of AWS's APIs, which holds
// SERVICE/VERSION/service-2.json.
func Models() (string, error) {
	dir, err := program.Installed()
	if err != nil {
		return "", err
	}
	found, err := filepath.Glob(filepath.Join(dir, "lib", "python3*", "site-packages", "botocore", "data"))
	if err != nil || len(found) == 0 {
		return "", fmt.Errorf("%s has no botocore; remove it and run `go run ./internal/moto/install`", dir)
	}
	return found[0], nil
}
