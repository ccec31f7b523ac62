package main

import (
	"encoding/xml"
	"io"
)

// Sizes are in pixels.
const (
	fontSize  = 13
	rowHeight = 17
	margin    = 16
	paneWidth = columns*8 + margin
)

type svg struct {
	XMLName    xml.Name `xml:"http://www.w3.org/2000/svg svg"`
	Width      int      `xml:"width,attr"`
	Height     int      `xml:"height,attr"`
	FontFamily string   `xml:"font-family,attr"`
	FontSize   int      `xml:"font-size,attr"`
	Background rect     `xml:"rect"`
	Rows       []text   `xml:"text"`
}

type rect struct {
	Width  int    `xml:"width,attr"`
	Height int    `xml:"height,attr"`
	Radius int    `xml:"rx,attr"`
	Fill   string `xml:"fill,attr"`
}

type text struct {
	X     int    `xml:"x,attr"`
	Y     int    `xml:"y,attr"`
	Space string `xml:"xml:space,attr"`
	Spans []span `xml:"tspan"`
}

type span struct {
	Fill string `xml:"fill,attr"`
	Text string `xml:",chardata"`
}

// draw puts the second half of the rows beside the first, so that they fit a screen.
func draw(out io.Writer, rows [][]cell) error {
	half := (len(rows) + 1) / 2
	width, height := 2*paneWidth+margin, half*rowHeight+2*margin
	picture := svg{
		Width: width, Height: height, FontFamily: "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace", FontSize: fontSize,
		Background: rect{Width: width, Height: height, Radius: 8, Fill: "#0d1117"},
	}
	for i, row := range rows {
		picture.Rows = append(picture.Rows, text{
			X: margin + i/half*paneWidth, Y: margin + fontSize + i%half*rowHeight, Space: "preserve", Spans: spans(row),
		})
	}
	if err := xml.NewEncoder(out).Encode(picture); err != nil {
		return err
	}
	_, err := io.WriteString(out, "\n")
	return err
}

func spans(row []cell) (all []span) {
	for _, c := range row {
		if len(all) == 0 || all[len(all)-1].Fill != c.colour {
			all = append(all, span{Fill: c.colour})
		}
		all[len(all)-1].Text += string(c.char)
	}
	return all
}
