package main

import (
	"fmt"
	"regexp"
	"strconv"
)

// columns is the width of the terminal. scripts/picture.sh records with the same.
const columns = 70

type cell struct {
	char   rune
	colour string
}

const plain = "#e6edf3"

// colours are by the code that selects them.
var colours = map[string]string{"0": plain, "2": "#8b949e", "31": "#ff7b72", "32": "#3fb950", "33": "#d29922"}

var token = regexp.MustCompile(`(?s)\x1b\[(\d*)([A-Za-z])|.`)

// replay knows only the escapes that the CLI writes. That moves up only to erase what is below.
func replay(recording string) ([][]cell, error) {
	rows, colour := [][]cell{nil}, plain
	for _, match := range token.FindAllStringSubmatch(recording, -1) {
		text, argument, command := match[0], match[1], match[2]
		last := len(rows) - 1
		count, _ := strconv.Atoi(argument)
		switch {
		case text == "\r":
		case text == "\n":
			rows = append(rows, nil)
		case command == "A" && count <= last:
			rows = rows[:len(rows)-count]
		case command == "J":
			rows[last] = nil
		case command == "m" && colours[argument] != "":
			colour = colours[argument]
		case text[0] < ' ':
			return nil, fmt.Errorf("cannot draw %q, on row %d", text, last+1)
		case len(rows[last]) == columns:
			rows = append(rows, []cell{{[]rune(text)[0], colour}})
		default:
			rows[last] = append(rows[last], cell{[]rune(text)[0], colour})
		}
	}
	if len(rows[len(rows)-1]) == 0 {
		rows = rows[:len(rows)-1]
	}
	return rows, nil
}
