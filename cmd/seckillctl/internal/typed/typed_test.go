package typed

import (
	"strings"
	"testing"
	"time"
)

func TestOneMomentInEveryForm(t *testing.T) {
	want := time.Date(2030, 11, 10, 16, 0, 0, 0, time.UTC)
	for _, text := range []string{
		ExampleTime, "2030-11-11T00:00+08:00", "2030-11-11 00:00:00 +08:00", "2030-11-11 00:00:00.000+08", "2030-11-11 00:00+08:00",
		"2030/11/11 0:00 GMT+08:00", "2030-11-10 16:00:00 UTC", "2030-11-10t16:00z", " 2030-11-10T16:00:00Z\r",
		"2030-11-10T12:30-03:30", "2030-11-10 12:30 -03:30", "2030-11-10 12:30:00-03:30", "2030-11-10 21:45 +0545",
	} {
		got, err := Time(text)
		if err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestOnlyWholeLayoutsAreRead(t *testing.T) {
	for _, text := range []string{
		"", "2030-11-11", "2030-11-11 00:00:00", "01/02/2030 00:00 UTC", "2030-02-30T00:00:00+08:00", "2030-11-11 24:00 UTC",
		"2030-11-11 00:00 CST", "2030-11-11 8:00 PM +08", "2030-11-11 8:00 +08 PM", "2030-11-11 00:00 UTC tomorrow",
		"2030-11-11 10:00-12:00", "2030-11-11 9:00-11", "2030-11-11 10:00 - 12:00", "2030-11-11T10:00-18:00",
		"2030-11-11 10:00 +1", "2030-11-11 10:00 +1 day", "2030-11-11 10:00 +10 min", "2030-11-11 10:00:00 +0100 day", "2030-11-11 10:00 +15",
	} {
		got, err := Time(text)
		if err == nil || !strings.Contains(err.Error(), ExampleTime) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "1h30m": 90 * time.Minute, "15min": 15 * time.Minute, "15 minutes ": 15 * time.Minute,
		"1d": day, "1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour, "2w": 14 * day,
		"1H": time.Hour, "15 Min": 15 * time.Minute, "1H30M": 90 * time.Minute,
		"PT15M": 15 * time.Minute, "P1DT12H": 36 * time.Hour, "p2w": 14 * day, "PT0.5S": time.Second / 2,
	} {
		got, err := Duration(text)
		if err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "15", "1d12", "1M", "1M 2d", "1 month", "P1M", "P1Y", "P", "PT", "1,5h", "00:15", "-1d", "999999d"} {
		got, err := Duration(text)
		if err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestWhole(t *testing.T) {
	for text, want := range map[string]int64{"0100": 100, "1.0": 1, "2.00": 2, "-3": -3, "7\r": 7, "9007199254740993.0": 9007199254740993} {
		got, err := Whole[int64](text)
		if err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "1.5", "1.000", "1,000", "1.000.000", "1 000", "0x10", "1e3", "9223372036854775808"} {
		got, err := Whole[int64](text)
		if err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}
