package auth

import (
	"cmp"
	"fmt"

	"google.golang.org/grpc/status"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// audit logs a request that changes rules, pins or the roster. It logs failures
// too, as a write that timed out may yet have been stored. Keys can be secrets,
// so it gives only their number, and of an error only its code.
func (g *Guard) audit(c caller, r role, request, response any, err error) {
	var what []any
	switch request := request.(type) {
	case *pb.ApplyRulesRequest:
		if request.GetDryRun() {
			return
		}
		what = []any{"action", "apply rules", "app", clip(request.GetApp()), "rules", len(request.GetRules())}
		if applied, ok := response.(*pb.ApplyRulesResponse); ok && err == nil {
			what = append(what, "changes", len(applied.GetChanges()), "version", applied.GetVersion())
		}
	case *pb.PinRequest:
		what = []any{"action", "pin", "app", clip(request.GetApp()), "keys", len(request.GetKeys()) + len(request.GetKeysBytes())}
	case *pb.UnpinRequest:
		what = []any{"action", "unpin", "app", clip(request.GetApp()), "keys", len(request.GetKeys()) + len(request.GetKeysBytes())}
	case *pb.ForgetMemberRequest:
		what = []any{"action", "forget member", "member", clip(request.GetName())}
	default:
		return
	}
	subject, verified := c.subject()
	what = append(what, "by", cmp.Or(r.name, subject, "anonymous"), "from", c.address)
	if verified {
		what = append(what, "certificate", subject)
	}
	g.log.Info("audit", append(what, "result", status.Code(err).String())...)
}

// clip bounds a name that nothing may have checked yet.
func clip(name string) string { return fmt.Sprintf("%.128s", name) }
