package vspheresim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	cnstypes "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

var (
	volumeElement = regexp.MustCompile(`(?s)<volumes>.*?</volumes>`)
	cursorElement = regexp.MustCompile(`(?s)<cursor>.*?</cursor>`)
)

// pageOfVolumes cuts the simulator's reply, which has them all, down to what a query's cursor asks for.
func (v *VCenter) pageOfVolumes(request []byte, reply string) string {
	method, _ := simulator.UnmarshalBody(types.TypeFunc(), request) // it has been checked
	asked := method.Body.(*cnstypes.CnsQueryVolume).Filter.GetCnsQueryFilter().Cursor
	if asked == nil {
		return reply
	}
	all := volumeElement.FindAllString(reply, -1)
	slices.Sort(all)
	from := min(int(asked.Offset), len(all))
	to := min(from+cmp.Or(v.conditions.PageSize, int(asked.Limit)), len(all))
	page := fmt.Sprintf("%s<cursor><offset>%d</offset><limit>%d</limit><totalRecords>%d</totalRecords></cursor>", strings.Join(all[from:to], ""), to, asked.Limit, len(all))
	return cursorElement.ReplaceAllLiteralString(volumeElement.ReplaceAllString(reply, ""), page)
}
