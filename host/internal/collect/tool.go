package collect

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// run runs a program that was downloaded for this machine, and returns its output. The program
// gets none of the user's variables or settings, and has an empty folder as its home.
func run(ctx context.Context, input []byte, program string, args ...string) ([]byte, error) {
	home, err := os.MkdirTemp("", "slipway-bundle-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(input), &complaint, time.Second
	output, err := cmd.Output()
	if text := strings.TrimSpace(complaint.String()); err != nil && text != "" {
		err = fmt.Errorf("%w: %s", err, text[max(0, len(text)-1000):])
	}
	return output, err
}
