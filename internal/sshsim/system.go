//go:build unix

package sshsim

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
)

const nobody = 65534

var systemFolder = regexp.MustCompile(`([\s'"<])/(etc|opt|proc|run|sys|usr|var)/`)

// programs stand in for those that would tell of this computer. A test changes what they do through files in etc.
const programs = `
sudo() {
	if [ -e etc/no-sudo ]; then echo 'sudo: a password is required' >&2; exit 1; fi
	shift 2
	if [ "$1" = sh ]; then script=$3; shift 4; set -e; eval "$script"; else "$@"; fi
}
uname() { cat etc/processor; }
nproc() { cat etc/processors; }
stat() { echo cgroup2fs; }
date() { echo $(($(command date +%s) + $(cat etc/skew))); }
`

// install lays out a fit server with the address 192.0.2.x, leaving alone the files that the test has put there.
func (s *Server) install() (failures error) {
	name := filepath.Base(s.root)
	for path, content := range map[string]string{
		"etc/os-release": "ID=debian\nVERSION_ID=\"12\"\n", "etc/processor": "x86_64\n", "etc/processors": "4\n", "etc/skew": "0\n",
		"proc/meminfo": "MemTotal:        8000000 kB\n", "proc/sys/kernel/random/boot_id": rand.Text(),
		"proc/net/fib_trie":        fmt.Sprintf("|-- 127.0.0.1\n  /32 host LOCAL\n|-- 192.0.2.%d\n  /32 host LOCAL\n", name[len(name)-1]),
		"run/systemd/system/.keep": "", "usr/local/bin/.keep": "",
	} {
		path = filepath.Join(s.root, path)
		if _, err := os.Stat(path); err != nil {
			failures = errors.Join(failures, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return failures
}

func (s *Server) session(incoming ssh.NewChannel) {
	channel, requests, err := incoming.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	var exec struct{ Command string }
	if request := <-requests; request == nil || ssh.Unmarshal(request.Payload, &exec) != nil || request.Reply(true, nil) != nil {
		return
	}
	status := uint32(1)
	if strings.HasSuffix(exec.Command, `/slipway-node' 'run'`) {
		err = s.agent(channel)
	} else {
		err = s.shell(channel, exec.Command)
	}
	if err == nil {
		status = 0
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{status}))
}

// agent takes the place of the real one, which would work on this computer. It only
// notes its plan in the file plans, and fails if there is a file etc/agent-fails.
func (s *Server) agent(channel ssh.Channel) error {
	plan, err := bufio.NewReader(channel).ReadString('\n')
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(s.root, "etc/agent-fails")); err == nil {
		_, _ = io.WriteString(channel.Stderr(), "it was told to fail")
		return errors.New("failed")
	}
	earlier, _ := os.ReadFile(filepath.Join(s.root, "plans"))
	if err := os.WriteFile(filepath.Join(s.root, "plans"), append(earlier, plan...), 0o644); err != nil {
		return err
	}
	_, err = io.WriteString(channel, `{"done": true}`+"\n")
	return err
}

func (s *Server) shell(channel ssh.Channel, command string) error {
	var output bytes.Buffer
	cmd := exec.Command("sh", "-c", programs+systemFolder.ReplaceAllString(command, "$1./$2/"))
	cmd.Dir, cmd.Env = s.root, []string{"PATH=" + os.Getenv("PATH"), "SSH_CONNECTION=127.0.0.1 1 127.0.0.1 22"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = channel, &output, channel.Stderr()
	if os.Geteuid() == 0 {
		// A path that was not moved must do no harm.
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	err := cmd.Run()
	_, _ = io.WriteString(channel, strings.ReplaceAll(output.String(), " ./", " /"))
	return err
}
