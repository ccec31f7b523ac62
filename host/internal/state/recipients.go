package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"filippo.io/age"
)

const postQuantumPrefix = "age1pq1"

// likeRecipient matches what is safe to quote: anything else may be a mangled private key.
var likeRecipient = regexp.MustCompile(`^age1[a-z0-9]*$`)

// ParseRecipient checks an age public key, and returns it as a state has it.
func ParseRecipient(text string) (string, error) {
	const mend = "give the public key that `slipway state key` prints, which starts with age1"
	text = strings.TrimSpace(text)
	switch upper := strings.ToUpper(text); {
	case strings.Contains(upper, "AGE-SECRET-KEY"), strings.Contains(upper, "PRIVATE KEY"):
		return "", errors.New("that is a private key, which its owner should now replace if it was sent to you or is in a shell's history; " + mend)
	case strings.HasPrefix(text, "ssh-"):
		return "", errors.New("that is an SSH key, and Slipway takes only age's own; " + mend)
	case !likeRecipient.MatchString(text):
		return "", errors.New("that is not an age public key; " + mend)
	}
	// Some keys parse and yet cannot be encrypted to.
	if _, err := Encrypt(io.Discard, []string{text}); err != nil {
		return "", fmt.Errorf("%s is mistyped or cut short, or is a key of an age plugin, which Slipway does not run; %s", ShortRecipient(text), mend)
	}
	return text, nil
}

// ShortRecipient abridges a post-quantum public key, which has some 2,000 characters.
func ShortRecipient(recipient string) string {
	if len(recipient) <= 80 {
		return recipient
	}
	return recipient[:40] + "..." + recipient[len(recipient)-16:]
}

func listRecipients(recipients []string, joint string) string {
	short := make([]string, len(recipients))
	for i, recipient := range recipients {
		short[i] = ShortRecipient(recipient)
	}
	return strings.Join(short, joint)
}

func isPostQuantum(recipient string) bool { return strings.HasPrefix(recipient, postQuantumPrefix) }

// ChangeRecipients returns a list with some added and some removed. Adding one that is
// there, or removing one that is not, changes nothing.
func ChangeRecipients(current, add, remove []string) ([]string, error) {
	add, err := parseRecipients(add, "add")
	if err != nil {
		return nil, err
	}
	if remove, err = parseRecipients(remove, "remove"); err != nil {
		return nil, err
	}
	next := slices.DeleteFunc(slices.Clone(current), func(r string) bool { return slices.Contains(remove, r) })
	for _, recipient := range add {
		if slices.Contains(remove, recipient) {
			return nil, fmt.Errorf("%s is both to be added and to be removed; name it once", ShortRecipient(recipient))
		} else if !slices.Contains(next, recipient) {
			next = append(next, recipient)
		}
	}
	if len(next) == 0 {
		return nil, errors.New("that would remove the last recipient, and nobody could read the state again; add another in the same command")
	}
	if slices.ContainsFunc(next, func(r string) bool { return isPostQuantum(r) != isPostQuantum(next[0]) }) {
		return nil, errors.New("age does not mix post-quantum recipients (" + postQuantumPrefix + "...) with classic ones, which would undo their protection; " +
			"use keys of one kind (`age-keygen -pq` makes a post-quantum one), or replace all the recipients in one command")
	}
	return next, nil
}

// CheckRecipients refuses what [ChangeRecipients] would, whatever the state. The verb is for its error.
func CheckRecipients(texts []string, verb string) error {
	_, err := parseRecipients(texts, verb)
	return err
}

func parseRecipients(texts []string, verb string) (recipients []string, err error) {
	for i, text := range texts {
		recipient, err := ParseRecipient(text)
		if err != nil && len(texts) > 1 {
			return nil, fmt.Errorf("recipient %d of those to %s: %w", i+1, verb, err)
		} else if err != nil {
			return nil, fmt.Errorf("the recipient to %s: %w", verb, err)
		}
		recipients = append(recipients, recipient)
	}
	return recipients, nil
}

// NewKeyFor makes an age key of the kind that can join those recipients.
func NewKeyFor(recipients []string) (secret, recipient string, err error) {
	if slices.ContainsFunc(recipients, isPostQuantum) {
		identity, err := age.GenerateHybridIdentity()
		if err != nil {
			return "", "", err
		}
		return identity.String(), identity.Recipient().String(), nil
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return "", "", err
	}
	return identity.String(), identity.Recipient().String(), nil
}

// Recipients returns the public halves of all the user's keys. It never makes a key.
func (k Keyring) Recipients() []string {
	identities, _ := k.identities() // a key that cannot be read is none
	return recipientsOf(identities)
}

func recipientsOf(identities []age.Identity) (recipients []string) {
	for _, identity := range identities {
		switch identity := identity.(type) {
		case *age.X25519Identity:
			recipients = append(recipients, identity.Recipient().String())
		case *age.HybridIdentity:
			recipients = append(recipients, identity.Recipient().String())
		}
	}
	return recipients
}

// checkRecipients holds the list that anyone who can write the state may edit to the one
// that is sealed. Otherwise the next save would encrypt the secrets to whoever was put on it.
func (s *State) checkRecipients(sealed []string, identities []age.Identity) error {
	if sealed == nil {
		// Secrets without a list have one recipient, which so is the key that opened them.
		sealed = recipientsOf(identities)
		if len(s.Recipients) == 1 && slices.Contains(sealed, s.Recipients[0]) {
			return nil
		}
	} else if slices.Equal(s.Recipients, sealed) {
		return nil
	}
	return fmt.Errorf("the state's list of recipients was edited, and is not the one sealed with its secrets; "+
		"find out who did that, and set \"recipients\" back to [\"%s\"]: only `slipway state rekey` may change it", strings.Join(sealed, `", "`))
}

// ListedRecipients returns the list that a store has in the clear, which needs no key and proves nothing.
func ListedRecipients(ctx context.Context, store Store) ([]string, error) {
	stored, err := store.stored(ctx)
	return listedRecipients(stored), err
}

func listedRecipients(stored []byte) []string {
	var e envelope // a folder's state has the same member
	_ = json.Unmarshal(stored, &e)
	return e.Recipients
}
