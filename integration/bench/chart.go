package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth = 720
	barsLeft   = 110
	barsWidth  = 480
	barHeight  = 16
	lineHeight = 21
	margin     = 16
)

// chart draws each driver's time as a multiple of the floor, on one scale. It has a background
// of its own, so that it reads on a dark page too.
func chart(races []race) string {
	widest := 1.0
	for _, r := range races {
		widest = max(widest, r.ratio(r.offramp), r.ratio(r.kubectl))
	}

	var body strings.Builder
	y := margin + barHeight
	fmt.Fprintf(&body, "<text x='%d' y='%d' font-size='15' font-weight='600'>Time to drain, as a multiple of the least possible</text>\n", margin, y)
	for _, r := range races {
		y += lineHeight + margin/2
		fmt.Fprintf(&body, "<text x='%d' y='%d' font-weight='600'>%s</text>\n", margin, y, html.EscapeString(r.title))
		for _, bar := range []struct {
			name, colour string
			laps         laps
		}{{"floor", "#d0d7de", r.floor}, {"offramp", "#0969da", r.offramp}, {"kubectl drain", "#8c959f", r.kubectl}} {
			y += lineHeight
			width := int(barsWidth * r.ratio(bar.laps) / widest)
			fmt.Fprintf(&body, "<text x='%d' y='%d'>%s</text>", margin, y, bar.name)
			fmt.Fprintf(&body, "<rect x='%d' y='%d' width='%d' height='%d' fill='%s'/>", barsLeft, y-barHeight+3, width, barHeight, bar.colour)
			fmt.Fprintf(&body, "<text x='%d' y='%d'>%.2fx, %.1f s</text>\n", barsLeft+width+margin/2, y, r.ratio(bar.laps), median(bar.laps.took).Seconds())
		}
	}
	return fmt.Sprintf("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %[1]d %[2]d' font-family='sans-serif' font-size='13' fill='#1f2328'>\n"+
		"<rect width='100%%' height='100%%' rx='6' fill='#fff'/>\n%s</svg>\n", chartWidth, y+margin, body.String())
}
