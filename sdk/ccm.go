package sdk

import (
	"strings"

	"github.com/slipway/slipway/abi"
)

// Literal returns a text that holds no secret.
func Literal(text string) abi.Text { return abi.Text{{Literal: text}} }

// INI returns a line for a CCM's INI file, with the value quoted.
func INI(name, value string) abi.Text {
	return Literal(name + ` = "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + "\"\n")
}

// Secret returns a text that the host fills with a part of a credential.
func Secret(credential string, part abi.SecretPart, quote abi.Quoting) abi.Text {
	return abi.Text{{Secret: &abi.SecretRef{Credential: credential, Part: part, Quote: quote}}}
}
