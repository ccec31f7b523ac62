package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/host/internal/node/footprint"
)

// Inspection is what a server shows of itself before anything is put on it.
type Inspection struct {
	Mark Mark
	// Identity is the same for two logins only if they lead to one running system.
	// A machine ID or a host key would not do, since copies of an image share those.
	Identity string
	// Release is the text of /etc/os-release, and Processor is in uname's words.
	Release, Processor   string
	Systemd, Container   bool
	Processors, MemoryMB int
	// Swaps are the devices and files in use.
	Swaps []string
	// Skew is the least by which its clock is ahead of ours, or if negative behind.
	Skew time.Duration
	// Ports are those in use, as in "6443/tcp".
	Ports []string
	// Addresses are its own IPv4 ones, without loopback.
	Addresses []netip.Addr
	// Reached is the address at which this login arrived.
	Reached netip.Addr
	// Found lists the paths of [footprint.Telltales] that hold anything.
	Found []string
}

// The script changes nothing, and uses only what a minimal system has. Each line
// starts with its meaning.
const inspectionScript = `
echo
say() { sed "s|^|$1 |"; echo; }
if [ -e "$1" ]; then say mark <"$1"; fi
shift
echo "identity $(cat /proc/sys/kernel/random/boot_id) $(readlink /proc/self/ns/net)"
if [ -e /etc/os-release ]; then say release </etc/os-release; fi
uname -m | say processor
if [ -d /run/systemd/system ]; then echo systemd; fi
if [ -s /run/systemd/container ]; then echo container; fi
nproc | say processors
grep MemTotal /proc/meminfo | say memory
if [ -e /proc/swaps ]; then tail -n +2 /proc/swaps | say swap; fi
cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep ':0000 0A ' | say tcp
cat /proc/net/udp /proc/net/udp6 2>/dev/null | grep ':0000 07 ' | say udp
grep -B 1 '/32 host LOCAL' /proc/net/fib_trie | grep -o '[0-9.]*$' | say address
for path; do
	if [ -d "$path" ] && [ -z "$(ls -A "$path/" | grep -vxF lost+found)" ]; then continue; fi
	if [ -e "$path" ]; then echo "found $path"; fi
done
date +%s | say time`

// Inspect looks the server over, as root.
func (c *Conn) Inspect(ctx context.Context) (Inspection, error) {
	var output, stderr bytes.Buffer
	// sudo would drop this variable.
	if _, err := c.Shell(ctx, `echo; echo "reached $SSH_CONNECTION"`, nil, &output, &stderr); err != nil {
		return Inspection{}, err
	}
	stderr.Reset()
	var greeting bytes.Buffer
	if status, err := c.Shell(ctx, c.asRoot("true"), nil, &greeting, &stderr); err != nil {
		return Inspection{}, err
	} else if status != 0 {
		return Inspection{}, Refusal{error: fmt.Errorf("the user %s cannot run a command as root (%s); install sudo and give it the rule `%[1]s ALL=(ALL) NOPASSWD: ALL`, or log in as root",
			c.client.User(), strings.Join(strings.Fields(stderr.String()), " "))}
	} else if greeting.Len() > 0 {
		// It would be taken for part of every answer, the mark's among them.
		return Inspection{}, Refusal{error: fmt.Errorf("the login of the user %s prints %.60q before any command; have its shell's start-up files print only to a terminal, and give its key no forced command",
			c.client.User(), strings.TrimSpace(greeting.String()))}
	}
	began := time.Now()
	if err := c.script(ctx, nil, &output, inspectionScript, append([]string{footprint.Mark}, footprint.Telltales()...)...); err != nil {
		return Inspection{}, fmt.Errorf("looking it over: %w", err)
	}
	return parseInspection(output.String(), began, time.Now())
}

// parseInspection is given the times between which the server read its clock.
func parseInspection(output string, began, ended time.Time) (Inspection, error) {
	lines := map[string][]string{}
	for line := range strings.Lines(output) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		lines[key] = append(lines[key], rest)
	}
	text := func(key string) string { return strings.Join(lines[key], "\n") }
	// word returns the nth of a line, or nothing.
	word := func(line string, n int) string { return append(strings.Fields(line), make([]string, n+1)...)[n] }

	seconds, err := strconv.ParseInt(text("time"), 10, 64)
	if err != nil {
		return Inspection{}, errors.New("it did not run the checks; the user needs a POSIX shell, and no forced command")
	}
	found := Inspection{
		Mark: parseMark(text("mark")), Identity: text("identity"), Release: text("release"), Processor: text("processor"),
		Systemd: lines["systemd"] != nil, Container: lines["container"] != nil, Found: lines["found"],
	}
	if clock := time.Unix(seconds, 0); clock.After(ended) {
		found.Skew = clock.Sub(ended)
	} else {
		found.Skew = min(0, clock.Add(time.Second).Sub(began))
	}
	found.Processors, _ = strconv.Atoi(text("processors"))
	kilobytes, _ := strconv.Atoi(word(text("memory"), 1))
	found.MemoryMB = kilobytes / 1024
	found.Reached, _ = netip.ParseAddr(word(text("reached"), 2))
	for _, line := range lines["swap"] {
		found.Swaps = append(found.Swaps, word(line, 0))
	}
	for _, protocol := range []string{"tcp", "udp"} {
		for _, line := range lines[protocol] {
			_, port, _ := strings.Cut(word(line, 1), ":")
			if number, err := strconv.ParseUint(port, 16, 16); err == nil {
				found.Ports = append(found.Ports, fmt.Sprintf("%d/%s", number, protocol))
			}
		}
	}
	for _, line := range lines["address"] {
		if address, err := netip.ParseAddr(line); err == nil && address.IsGlobalUnicast() && !slices.Contains(found.Addresses, address) {
			found.Addresses = append(found.Addresses, address)
		}
	}
	return found, nil
}
