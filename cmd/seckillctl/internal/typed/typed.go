// Package typed reads times, durations and numbers as people type them and databases print them.
// It refuses a text that has two meanings.
package typed

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ExampleTime is a time in the form that messages recommend.
const ExampleTime = "2030-11-11T00:00:00+08:00"

// layouts are the forms of a time. Each has the year first, and a zone. None takes a name such as
// CST, which stands for several zones.
var layouts = func() (all []string) {
	for _, date := range []string{"2006-1-2T", "2006-1-2 ", "2006/1/2 "} {
		for _, clock := range []string{"15:04:05", "15:04"} {
			for _, zone := range []string{"Z07:00", "Z07", "Z0700", "UTC", "GMT", "UTC-07:00", "GMT-07:00"} {
				all = append(all, date+clock+zone, date+clock+" "+zone)
			}
		}
	}
	return all
}()

// openingHours matches "2030-11-11 10:00-12:00", whose end a layout would take for an offset.
var openingHours = regexp.MustCompile(` \d\d?:\d\d-`)

// Time reads a date, a time of day and a zone, and returns the time in UTC.
func Time(text string) (time.Time, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	for _, layout := range layouts {
		t, err := time.Parse(layout, text)
		if _, offset := t.Zone(); err == nil && offset >= -12*60*60 && offset <= 14*60*60 && !openingHours.MatchString(text) {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New("want one real date and time with its zone, such as " + ExampleTime)
}

const day = 24 * time.Hour

var (
	isoDuration  = regexp.MustCompile(`(?i)^P((?:[\d.]+[WD])*)(?:T((?:[\d.]+[HMS])+))?$`)
	durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([A-Za-z]+) *`)
	units        = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

// Duration reads what [time.ParseDuration] does, and also days, weeks, units that are spelled out or
// in capitals, and ISO 8601 without years and months.
func Duration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	if iso := isoDuration.FindStringSubmatch(text); iso != nil {
		text = strings.ToLower(iso[1] + iso[2])
	}
	var nanoseconds float64
	var unit time.Duration
	for {
		term := durationTerm.FindStringSubmatch(text)
		switch {
		case term == nil || units[strings.ToLower(term[2])] == 0:
			return 0, errors.New("want a number with its unit, such as 90s, 15m, 2h or 1d")
		case term[2] == "M" && unit != time.Hour:
			return 0, errors.New("a capital M may mean minutes or months; write the likes of 15m or 30d")
		}
		unit = units[strings.ToLower(term[2])]
		number, _ := strconv.ParseFloat(term[1], 64) // one that is too large is infinite
		nanoseconds += number * float64(unit)
		if nanoseconds >= math.MaxInt64 {
			return 0, errors.New("it is too long: the limit is 292 years")
		}
		text = text[len(term[0]):]
		if text == "" {
			return time.Duration(math.Round(nanoseconds)), nil
		}
	}
}

// Whole reads a whole number in decimal, which may be written as 1.0. It refuses 1.000, which is a
// thousand in many countries.
func Whole[T int | int64](text string) (T, error) {
	digits, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || int64(T(n)) != n || strings.Trim(fraction, "0") != "" || fraction == "000" {
		return 0, errors.New("want a whole number, such as 1000")
	}
	return T(n), nil
}
