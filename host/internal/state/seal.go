package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/plaintext"
)

// KeyVariable is the environment variable that can hold the age key.
const KeyVariable = "SLIPWAY_KEY"

// Keyring says where the user's age key is.
type Keyring struct {
	// Text is the value of [KeyVariable]. If it is set, File is not used.
	Text string
	File string
}

func (k Keyring) String() string {
	if k.Text != "" {
		return KeyVariable
	}
	return k.File
}

// places says where a key is looked for.
func (k Keyring) places() string {
	if k.File == "" {
		return KeyVariable
	}
	return k.File + " or in " + KeyVariable
}

func (k Keyring) identities() ([]age.Identity, error) {
	text := k.Text
	if text == "" {
		data, err := os.ReadFile(k.File)
		if err != nil {
			return nil, err
		}
		text = string(plaintext.Decode(data))
	}
	identities, err := age.ParseIdentities(strings.NewReader(strings.TrimSpace(text)))
	if err != nil {
		// The parser's message can quote the key, so it is left out.
		return nil, fmt.Errorf("%s does not hold an age key; it should have a line that starts with AGE-SECRET-KEY-", k)
	}
	return identities, nil
}

// Recipient returns the public key to encrypt a new cluster's secrets to. If the
// user has no key it makes one, and says so.
func (k Keyring) Recipient() (recipient string, made bool, err error) {
	identities, err := k.identities()
	if errors.Is(err, fs.ErrNotExist) {
		// Losing the race to another Slipway is fine: its key serves both.
		if err = k.generate(); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", false, fmt.Errorf("making an age key: %w; make that folder writable, or put a key in %s", err, KeyVariable)
		}
		made = err == nil
		identities, err = k.identities()
	}
	if err != nil {
		return "", false, err
	}
	if recipients := recipientsOf(identities); len(recipients) > 0 {
		return recipients[0], made, nil
	}
	return "", false, fmt.Errorf("%s holds a kind of age key that Slipway cannot use; make one with age-keygen", k)
}

func (k Keyring) generate() error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(k.File), 0o700); err != nil {
		return err
	}
	text := fmt.Sprintf("# Slipway's state is encrypted to this key. Keep a copy.\n# public key: %s\n%s\n", identity.Recipient(), identity)
	return atomicfile.Create(k.File, []byte(text), 0o600)
}

// open decrypts what is said to be encrypted to those recipients. Its errors call that by
// its name and verb, and are a [KeyError] unless it is damaged.
func (k Keyring) open(sealed []byte, recipients []string, name, verb string) ([]byte, []age.Identity, error) {
	mend := fmt.Sprintf("put the key whose public half is %s in %s, or have one of its holders add yours (`slipway state key`) with `slipway state rekey --add`",
		listRecipients(recipients, " or "), k.places())
	identities, err := k.identities()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, KeyError{fmt.Errorf("%s %s encrypted, and the age key is missing; %s", name, verb, mend)}
	} else if err != nil {
		return nil, nil, KeyError{err}
	}
	reader, err := age.Decrypt(bytes.NewReader(sealed), identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, nil, KeyError{fmt.Errorf("the age key in %s does not open %s; %s", k, name, mend)}
	} else if err != nil {
		return nil, nil, err
	}
	plain, err := io.ReadAll(reader)
	return plain, identities, err
}

// Unseal decrypts the secrets. It never makes a key: a new one could not open them.
// Its error may be a [KeyError].
func (s *State) Unseal(keys Keyring) error {
	plain, identities, err := keys.open(s.Sealed, s.Recipients, "the cluster's secrets", "are")
	if isKeyError(err) {
		return err
	}
	var secrets Secrets
	if err == nil {
		err = json.Unmarshal(plain, &secrets)
	}
	if err == nil && secrets.PKI == nil {
		err = errors.New("they hold no keys")
	}
	if err == nil {
		err = s.checkTexts(secrets.Texts)
	}
	if err != nil {
		return fmt.Errorf("the secrets in the state are damaged: %w; restore the state from a backup", err)
	}
	if err := s.checkRecipients(secrets.Recipients, identities); err != nil {
		return err
	}
	s.Secrets = &secrets
	return nil
}

// KeyError says that the user's age key is missing, or is not the right one.
type KeyError struct{ error }

func isKeyError(err error) bool {
	_, is := errors.AsType[KeyError](err)
	return is
}

// Decrypt opens a stream that [Encrypt] wrote. Its error may be a [KeyError].
func (k Keyring) Decrypt(sealed io.Reader) (io.Reader, error) {
	mend := fmt.Sprintf("put the key that the cluster had in %s", k.places())
	identities, err := k.identities()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, KeyError{fmt.Errorf("the age key is missing; %s", mend)}
	} else if err != nil {
		return nil, KeyError{err}
	}
	plain, err := age.Decrypt(sealed, identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, KeyError{fmt.Errorf("it is not encrypted to the age key in %s; %s", k, mend)}
	}
	return plain, err
}

// Encrypt returns a stream that is encrypted to age public keys. Closing it ends it.
func Encrypt(out io.Writer, to []string) (io.WriteCloser, error) {
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(to, "\n")))
	if err != nil {
		return nil, err
	}
	return age.Encrypt(out, recipients...)
}

func seal(plain []byte, to []string) ([]byte, error) {
	var sealed bytes.Buffer
	writer, err := Encrypt(&sealed, to)
	if err != nil {
		return nil, fmt.Errorf("encrypting the cluster's secrets: %w", err)
	}
	_, err = writer.Write(plain)
	err = errors.Join(err, writer.Close())
	return sealed.Bytes(), err
}
