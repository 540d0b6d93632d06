package auth

import (
	"slices"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	oldreflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// audience is who may call a method.
type audience int

const (
	nobody   audience = iota // so a method that the policy leaves out is closed
	everyone                 // with neither token nor certificate
	anyToken
	ownApp // admins, and the app that the request names
	ownAppOrReaders
	readers // and admins
	admins
	peers
)

var policy = map[string]audience{
	healthpb.Health_Check_FullMethodName: everyone,
	healthpb.Health_List_FullMethodName:  everyone,
	healthpb.Health_Watch_FullMethodName: everyone,

	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName:    anyToken,
	oldreflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName: anyToken,
	pb.HotKeyService_ListMembers_FullMethodName:                          anyToken,
	pb.HotKeyService_ListApps_FullMethodName:                             anyToken, // see censor

	pb.HotKeyService_Report_FullMethodName:       ownApp,
	pb.HotKeyService_Watch_FullMethodName:        ownAppOrReaders,
	pb.HotKeyService_ListHotKeys_FullMethodName:  ownAppOrReaders,
	pb.HotKeyService_Explain_FullMethodName:      ownAppOrReaders,
	pb.HotKeyService_ListClients_FullMethodName:  ownAppOrReaders,
	pb.HotKeyService_ListEvents_FullMethodName:   ownAppOrReaders,
	pb.HotKeyService_ListEpisodes_FullMethodName: ownAppOrReaders,
	pb.HotKeyService_ListTotals_FullMethodName:   ownAppOrReaders,
	pb.HotKeyService_Invalidate_FullMethodName:   ownApp,
	pb.HotKeyService_GetRules_FullMethodName:     ownAppOrReaders,
	pb.LinkService_Discover_FullMethodName:       ownApp,
	pb.LinkService_Link_FullMethodName:           ownApp,

	pb.HotKeyService_ApplyRules_FullMethodName:   admins,
	pb.HotKeyService_Pin_FullMethodName:          admins,
	pb.HotKeyService_Unpin_FullMethodName:        admins,
	pb.HotKeyService_ForgetMember_FullMethodName: admins,

	pb.PeerService_Follow_FullMethodName:       peers,
	pb.PeerService_Reserve_FullMethodName:      peers,
	pb.PeerService_Store_FullMethodName:        peers,
	pb.PeerService_Describe_FullMethodName:     peers,
	pb.PeerService_Report_FullMethodName:       peers,
	pb.PeerService_ListHotKeys_FullMethodName:  peers,
	pb.PeerService_ListEpisodes_FullMethodName: peers,
	pb.PeerService_ListTotals_FullMethodName:   peers,
	pb.PeerService_Explain_FullMethodName:      peers,
	pb.PeerService_Confirm_FullMethodName:      peers,
	pb.PeerService_ShareApps_FullMethodName:    peers,
}

// checkRequest keeps an app's token to its own app.
func (r role) checkRequest(to audience, request any) error {
	if r.kind != oneApp || to == anyToken || namesOnly(r.app, request) {
		return nil
	}
	return status.Errorf(codes.PermissionDenied, "this token reaches only the app %q", r.app)
}

func namesOnly(app string, request any) bool {
	switch request := request.(type) {
	case interface{ GetApp() string }:
		return request.GetApp() == app
	case *pb.LinkRequest:
		// All else on a link concerns the app of its Hello.
		return !slices.ContainsFunc(request.GetMessages(), func(message *pb.Up) bool {
			return message.GetHello() != nil && message.GetHello().GetApp() != app
		})
	}
	return false
}

// censor takes other apps out of a response.
func (r role) censor(response any) {
	if list, ok := response.(*pb.ListAppsResponse); ok && r.kind == oneApp {
		list.Apps = []string{r.app}
	}
}
