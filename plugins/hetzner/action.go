package main

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// actionsPerRequest is as many as Hetzner's own client asks after at once.
const actionsPerRequest = 25

// token is the state of a pending write.
type token struct {
	// ID is the resource to look at again once the actions have ended. A deletion has none.
	ID string `json:"id,omitempty"`
	// Step is the request that began the actions, unless that was the creation.
	Step    string  `json:"step,omitempty"`
	Actions []int64 `json:"actions,omitempty"`
}

func (t token) String() string { return string(kit.JSON(t)) }

func parseToken(text string) token { return kit.Token[token](text) }

// started is the actions in the reply to a write.
type started struct {
	Action  byID   `json:"action"`
	Actions []byID `json:"actions"`
	Next    []byID `json:"next_actions"`
}

func (s *started) decode(body []byte) error {
	if err := json.Unmarshal(body, s); err != nil {
		return sdk.Retry("reading the reply to a write: %v", err)
	}
	return nil
}

func (s started) ids() (ids []int64) {
	for _, a := range slices.Concat([]byID{s.Action}, s.Actions, s.Next) {
		if a.ID != 0 {
			ids = append(ids, a.ID)
		}
	}
	return ids
}

func (s started) deletion() string {
	if len(s.ids()) == 0 {
		return ""
	}
	return token{Actions: s.ids()}.String()
}

// step is a request that starts actions.
type step struct {
	command, path string
	body          any
}

func (s *step) start() (reply started, err error) {
	err = api.JSON("POST", s.path, s.body, &reply)
	if s.command == "attach_to_network" && isServiceError(err) {
		return reply, sdk.Retry("%v", err) // as in Hetzner's Terraform provider
	}
	return reply, retryIfMissing(err)
}

// take starts the step, and has the write resumed with the resource id when it ends.
func (s *step) take(id, resume string) (result, error) {
	body, err := json.Marshal(s.body)
	if err != nil {
		return result{}, err
	}
	next := token{ID: id, Step: s.path + " " + string(body)}
	if parseToken(resume).Step == next.Step {
		return result{}, sdk.Retry("the action %s has succeeded, but its effect does not show", s.command)
	}
	reply, err := s.start()
	next.Actions = reply.ids()
	return result{Pending: next.String()}, err
}

type apiAction struct {
	ID      int64    `json:"id"`
	Command string   `json:"command"`
	Status  string   `json:"status"`
	Error   apiError `json:"error"`
}

func pollActions(_ abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
	var ids []string
	for _, text := range tokens {
		for _, id := range parseToken(text).Actions {
			ids = append(ids, idText(id))
		}
	}
	actions := map[int64]apiAction{}
	for chunk := range slices.Chunk(ids, actionsPerRequest) {
		found, _, err := sdk.List[apiAction](api, "/actions?"+url.Values{"id": chunk}.Encode(), "actions", nextPage)
		if err != nil {
			return nil, err
		}
		for _, a := range found {
			actions[a.ID] = a
		}
	}
	progress := make([]sdk.Progress[outputs], len(tokens))
	for i, text := range tokens {
		progress[i] = parseToken(text).progress(actions)
	}
	return progress, nil
}

func (a apiAction) failure() error {
	err := &abi.Error{Class: abi.ErrorFatal, Mend: "run the command again"}
	a.Error.explain(err)
	return fmt.Errorf("the action %s failed: %w", a.Command, err)
}

// progress blames the first action that failed by itself. Those that depend on it
// are canceled, and may be listed before it.
func (t token) progress(actions map[int64]apiAction) sdk.Progress[outputs] {
	var canceled error
	for _, id := range t.Actions {
		switch a, listed := actions[id]; {
		case !listed, a.Status == "running":
			return sdk.Progress[outputs]{State: abi.PollPending}
		case a.Status == "success":
		case a.Error.Code == "canceled":
			canceled = a.failure()
		default:
			return sdk.Progress[outputs]{Err: a.failure()}
		}
	}
	if canceled != nil {
		return sdk.Progress[outputs]{Err: canceled}
	}
	if t.ID == "" {
		return sdk.Progress[outputs]{State: abi.PollDone}
	}
	return sdk.Progress[outputs]{State: abi.PollResume}
}
