//go:build e2e && linux

package fleet

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"
)

// process is a running controller.
type process struct {
	cmd     *exec.Cmd
	logFile string
	address string
	ended   chan struct{}
}

var serving = regexp.MustCompile(`serving metrics and health" address=(\S+)\n`)

func (r *rig) start(flags ...string) (*process, error) {
	log, err := os.CreateTemp(r.dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	args := []string{"fleet", "run", "--kubeconfig=kubeconfig", "--listen=127.0.0.1:0", "--allow-endpoint=" + r.allowed}
	p := &process{cmd: r.command(append(args, flags...)...), logFile: log.Name(), ended: make(chan struct{})}
	p.cmd.Stderr, p.cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // its state has the outcome
		close(p.ended)
	}()
	for deadline := time.After(patience); ; {
		if found := serving.FindStringSubmatch(p.log()); found != nil {
			p.address = found[1]
			return p, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-p.ended:
		case <-deadline:
		}
		p.end()
		return nil, fmt.Errorf("the controller did not start:\n%s", p.log())
	}
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

func (p *process) end() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
}

// get returns the status and the body.
func (p *process) get(path string) string {
	reply, err := http.Get("http://" + p.address + path)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return fmt.Sprintf("%d\n%s", reply.StatusCode, body)
}
