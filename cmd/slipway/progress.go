package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/slipway/slipway/host"
)

const (
	frame = 100 * time.Millisecond
	// mostRows keeps the live part on the screen when a thousand machines boot.
	mostRows = 10
)

// progress shows events: on a terminal as a list of running tasks below those
// that have ended, and elsewhere as a line each.
type progress struct {
	out   *os.File
	live  bool
	style style
	began time.Time

	mu      sync.Mutex
	muted   bool
	running []*row
	drawn   int // rows on the screen
	timer   *time.Timer
}

type row struct {
	task, note string
	since      time.Time
}

func newProgress(out *os.File) *progress {
	return &progress{out: out, live: isTerminal(out), style: styleOf(out), began: time.Now()}
}

// mute hides everything but notices from now on.
func (p *progress) mute() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.muted = true
}

func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.muted, p.running = true, nil
	p.draw("")
}

func (p *progress) show(event host.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case event.Kind == host.EventNotice:
		p.draw(event.Message + "\n")
	case p.muted:
	case p.live:
		p.update(event)
	default:
		text := string(event.Kind)
		if event.Kind == host.EventWorking {
			text = oneLine(event.Message)
		} else if event.Kind != host.EventStarted {
			text += fmt.Sprintf(" after %.1fs", event.Elapsed.Seconds()) + cause(event)
		}
		p.draw(fmt.Sprintf("[%6.1fs] %s: %s\n", time.Since(p.began).Seconds(), event.Task, text))
	}
}

// cause tells at once why a task failed, since the rest may run on for minutes.
func cause(event host.Event) string {
	if event.Kind != host.EventFailed {
		return ""
	}
	first, _, _ := strings.Cut(event.Message, "\n")
	return ": " + first
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (p *progress) update(event host.Event) {
	at := slices.IndexFunc(p.running, func(r *row) bool { return r.task == event.Task })
	switch {
	case event.Kind == host.EventStarted:
		p.running = append(p.running, &row{task: event.Task, since: time.Now()})
		p.draw("")
	case at < 0:
	case event.Kind == host.EventWorking:
		p.running[at].note = oneLine(event.Message)
	default:
		p.running = slices.Delete(p.running, at, at+1)
		mark := p.style.paint(red, "✗")
		if event.Kind == host.EventDone {
			mark = p.style.paint(green, "✓")
		}
		p.draw(fmt.Sprintf("%s %s %s%s\n", mark, event.Task, p.style.paint(faint, fmt.Sprintf("%.1fs", event.Elapsed.Seconds())), cause(event)))
	}
}

// draw prints text for good, and the running tasks below it.
func (p *progress) draw(text string) {
	if p.drawn > 0 {
		text = fmt.Sprintf("\r\x1b[%dA\x1b[J", p.drawn) + text
	}
	rows := p.rows()
	_, _ = p.out.WriteString(text + strings.Join(rows, ""))
	if p.drawn = len(rows); p.drawn > 0 && p.timer == nil {
		p.timer = time.AfterFunc(frame, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.timer = nil
			p.draw("")
		})
	}
}

func (p *progress) rows() (rows []string) {
	if len(p.running) == 0 {
		return nil
	}
	width, height, err := term.GetSize(int(p.out.Fd()))
	if err != nil || width < 10 {
		width, height = 80, 24
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	for i, r := range p.running {
		if i >= min(mostRows, height-3) {
			return append(rows, fmt.Sprintf("  %d more\n", len(p.running)-i))
		}
		took := time.Since(r.since)
		// A row that wrapped would put the count of rows out.
		text := []rune(fmt.Sprintf("%c %s %.0fs  %s", spinner[int(took/frame)%len(spinner)], r.task, took.Seconds(), r.note))
		rows = append(rows, string(text[:min(len(text), width-1)])+"\n")
	}
	return rows
}
