package state

import (
	"encoding/hex"
	"errors"

	"golang.org/x/crypto/argon2"
)

// Fingerprint stands, in the clear part of the state, for a text in the encrypted
// part. So a plan can tell that a password has changed without the age key.
type Fingerprint string

// Texts are the contents of files and the logins that the settings refer to.
type Texts map[Fingerprint][]byte

// FingerprintOf is salted with the cluster and with a label that says what the text is
// for, and is slow enough for a password.
func FingerprintOf(clusterID, label, text string) Fingerprint {
	// These are the least that OWASP advises.
	return Fingerprint(hex.EncodeToString(argon2.IDKey([]byte(text), []byte("slipway "+label+" "+clusterID), 2, 19<<10, 1, 16)))
}

// Keep returns a text's fingerprint. The text is saved with the secrets for as long as
// Setup refers to it. The state may still be sealed.
func (s *State) Keep(label, text string) Fingerprint {
	fingerprint := FingerprintOf(s.Cluster.ID, label, text)
	if s.kept == nil {
		s.kept = Texts{}
	}
	s.kept[fingerprint] = []byte(text)
	return fingerprint
}

// Texts returns those that Setup refers to. While the state is sealed, it has only those given to [State.Keep].
func (s *State) Texts() Texts {
	var texts Texts
	for _, fingerprint := range s.Setup.fingerprints() {
		text, known := s.kept[fingerprint]
		if !known && s.Secrets != nil {
			text, known = s.Secrets.Texts[fingerprint]
		}
		if known && texts == nil {
			texts = Texts{fingerprint: text}
		} else if known {
			texts[fingerprint] = text
		}
	}
	return texts
}

// checkTexts keeps a machine from being given an empty file in the place of a lost one.
func (s *State) checkTexts(sealed Texts) error {
	for _, fingerprint := range s.Setup.fingerprints() {
		_, isKept := s.kept[fingerprint]
		if _, isSealed := sealed[fingerprint]; !isKept && !isSealed {
			return errors.New("they lack a file or a login that the settings name")
		}
	}
	return nil
}

func (c ClusterSetup) fingerprints() (all []Fingerprint) {
	addFiles := func(files []File) {
		for _, file := range files {
			all = append(all, file.Content)
		}
	}
	addLogin := func(login Login) {
		if login != (Login{}) {
			all = append(all, login.User, login.Password)
		}
	}
	addLogin(c.Proxy.Login)
	for _, registry := range c.Registries {
		addLogin(registry.Login)
	}
	for _, node := range c.Nodes {
		addFiles(node.Files)
	}
	// The wanted ones are among the control plane's files.
	for _, tuning := range c.Proven.Kubeadm {
		addFiles(tuning.Files)
	}
	return all
}
