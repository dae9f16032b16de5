// webcam NODE: plugs the guest's USB video gadget into its own USB host, and answers uvcvideo's requests.
#include <err.h>
#include <fcntl.h>
#include <linux/usb/g_uvc.h>
#include <linux/usb/video.h>
#include <linux/videodev2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static int open_or_exit(const char *path, int flags)
{
	int file = open(path, flags);
	if (file < 0)
		err(1, "%s", path);
	return file;
}

// The cable is USB/IP over a socket pair.
static void plug_in(void)
{
	const int port = 0, device_id = 0, high_speed = 3;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		err(1, "socketpair");
	dprintf(open_or_exit("/sys/devices/platform/usbip-vudc.0/usbip_sockfd", O_WRONLY), "%d", ends[0]);
	dprintf(open_or_exit("/sys/devices/platform/vhci_hcd.0/attach", O_WRONLY), "%d %d %d %d", port, ends[1], device_id, high_speed);
}

// Whatever is asked, the answer is the first format and frame.
static void answer(int gadget, const struct uvc_event *event)
{
	const struct uvc_streaming_control first_mode = {
		.bFormatIndex = 1,
		.bFrameIndex = 1,
		.dwFrameInterval = 333333,
		.dwMaxVideoFrameSize = 640 * 360 * 2,
		.dwMaxPayloadTransferSize = 1024,
	};
	struct uvc_request_data response = { .length = event->req.wLength };
	memcpy(response.data, &first_mode, sizeof(first_mode));
	ioctl(gadget, UVCIOC_SEND_RESPONSE, &response);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: webcam NODE");
	struct pollfd gadget = { .fd = open_or_exit(argv[1], O_RDWR), .events = POLLPRI };
	struct v4l2_event_subscription requests = { .type = UVC_EVENT_SETUP };
	if (ioctl(gadget.fd, VIDIOC_SUBSCRIBE_EVENT, &requests))
		err(1, "subscribing");
	plug_in();
	for (struct v4l2_event event; poll(&gadget, 1, -1) > 0 && !ioctl(gadget.fd, VIDIOC_DQEVENT, &event);)
		answer(gadget.fd, (const struct uvc_event *)event.u.data);
}
