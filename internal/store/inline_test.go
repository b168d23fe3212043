package store

import (
	"regexp"
	"strings"
	"testing"

	"github.com/seckill/seckill/internal/testing/expect"
)

func TestConstantsAreWrittenInPlaceButNotInStringsCommentsOrFieldNames(t *testing.T) {
	const source = `local COUNT, DASHES, STATE = 2, '--, -', KEYS[1] -- three at once
local TABLE, SUM = {}, COUNT + 1
return {'COUNT', TABLE.COUNT + COUNT + COUNTS + MY_COUNT, DASHES .. STATE, SUM} -- it's COUNT`

	expect.Equal(t, "the script", inlineConstants(source), `
local TABLE, SUM = {}, 2 + 1
return {'COUNT', TABLE.COUNT + 2 + COUNTS + MY_COUNT, '--, -' .. KEYS[1], SUM} -- it's COUNT`)
}

// The inliner knows no scopes, so a name with two values would get the wrong one somewhere.
func TestNoScriptGivesAConstantTwoValuesOrTooFew(t *testing.T) {
	for _, source := range NewScripts("").Sources() {
		values := map[string]string{}
		for _, declared := range regexp.MustCompile("(?m)"+declaration.String()).FindAllStringSubmatch(source, -1) {
			names, given := strings.Split(declared[1], ", "), literals.FindAllString(declared[2], -1)
			expect.Equal(t, "the values in "+declared[0], len(given), len(names))
			for i, name := range names {
				if earlier, ok := values[name]; ok {
					expect.Equal(t, name, given[i], earlier)
				}
				values[name] = given[i]
			}
		}
		expect.Equal(t, "a constant of base.lua", values["HEAD"], "'h'")
	}
}
