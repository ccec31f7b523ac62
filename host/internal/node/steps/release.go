package steps

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
)

const chooseAnImage = "use an image of Debian 12, Ubuntu 22.04 or Amazon Linux 2023, or a later one"

// systems are the known ones, by their ID. Earlier releases lack the Linux 5.13
// that kube-proxy needs, or the glibc 2.34 that containerd does.
var systems = map[string]struct {
	oldest   int
	packages packageManager
}{
	"debian": {12, apt{}},
	"ubuntu": {22, apt{}},
	"amzn":   {2023, dnf{}},
}

// packageManager returns the machine's, or refuses its operating system.
func (r *runner) packageManager() (packageManager, error) {
	release, err := os.ReadFile(r.path("/etc/os-release"))
	if err != nil {
		return nil, fmt.Errorf("cannot tell the operating system: %w; %s", err, chooseAnImage)
	}
	return packageManagerOf(string(release))
}

// CheckRelease refuses an operating system that the agent does not know, given the text of its /etc/os-release.
func CheckRelease(release string) error {
	_, err := packageManagerOf(release)
	return err
}

func packageManagerOf(release string) (packageManager, error) {
	values := map[string]string{}
	for line := range strings.Lines(release) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[key] = strings.Trim(value, `"'`)
	}
	system, known := systems[values["ID"]]
	major, _, _ := strings.Cut(values["VERSION_ID"], ".")
	// Debian's next release has no number.
	if version, err := strconv.Atoi(major); !known || err == nil && version < system.oldest {
		return nil, fmt.Errorf("the machine runs %q; %s", cmp.Or(values["PRETTY_NAME"], values["ID"]), chooseAnImage)
	}
	return system.packages, nil
}
