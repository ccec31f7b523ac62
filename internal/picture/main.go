// Command picture draws, as SVG, what a recording of a terminal left on the screen.
// `make picture` gives it a run of the CLI, for the README.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	if err := run(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "picture:", err)
		os.Exit(1)
	}
}

func run(in io.Reader, out io.Writer) error {
	recording, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	rows, err := replay(string(recording))
	if err != nil {
		return err
	}
	return draw(out, rows)
}
