/* Preloaded, it makes the file in $V4L2_DEVICE a 128 x 96 camera that gives YUYV or GREY, since a test
 * cannot load a kernel driver. It skips every fifth frame, and a frame's level is the exposure that was set. */

#define _GNU_SOURCE
#include <errno.h>
#include <linux/videodev2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WIDTH = 128, HEIGHT = 96, BYTES = WIDTH * HEIGHT * 2, BUFFERS = 4, PERIOD_US = 40000 };

static unsigned format = V4L2_PIX_FMT_YUYV, taken, sequence;
static int automatic = V4L2_EXPOSURE_APERTURE_PRIORITY, exposure = 128;

static int is_the_device(int descriptor) {
    struct stat opened, named;
    return !fstat(descriptor, &opened) && !stat(getenv("V4L2_DEVICE"), &named) && opened.st_ino == named.st_ino;
}

static int *control(unsigned id) {
    return id == V4L2_CID_EXPOSURE_AUTO ? &automatic : id == V4L2_CID_EXPOSURE_ABSOLUTE ? &exposure : NULL;
}

static void describe(struct v4l2_buffer *buffer) {
    buffer->length = BYTES;
    buffer->bytesused = format == V4L2_PIX_FMT_GREY ? BYTES / 2 : BYTES;
    buffer->m.offset = buffer->index * BYTES;
}

int ioctl(int descriptor, unsigned long request, void *argument) {
    if (!is_the_device(descriptor)) return syscall(SYS_ioctl, descriptor, request, argument);
    struct v4l2_pix_format *pixels = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_buffer *buffer = argument;
    struct v4l2_control *knob = argument;
    unsigned char frame[BYTES];
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_S_FMT:
        format = pixels->pixelformat == V4L2_PIX_FMT_GREY ? V4L2_PIX_FMT_GREY : V4L2_PIX_FMT_YUYV;
    case VIDIOC_G_FMT:
        *pixels = (struct v4l2_pix_format){WIDTH, HEIGHT, format, V4L2_FIELD_NONE};
        pixels->bytesperline = format == V4L2_PIX_FMT_GREY ? WIDTH : WIDTH * 2;
        pixels->sizeimage = pixels->bytesperline * HEIGHT;
        return 0;
    case VIDIOC_S_PARM:
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 25};
        return 0;
    case VIDIOC_REQBUFS:
        taken = 0;
        return ftruncate(descriptor, BUFFERS * BYTES);
    case VIDIOC_DQBUF:
        usleep(PERIOD_US);
        sequence += 1 + (sequence % 5 == 3);
        buffer->index = taken++ % BUFFERS;
        buffer->timestamp = (struct timeval){sequence * PERIOD_US / 1000000, sequence * PERIOD_US % 1000000};
        for (int at = 0; at < BYTES; at++) frame[at] = format == V4L2_PIX_FMT_YUYV && at % 2 ? 128 : exposure;
        pwrite(descriptor, frame, BYTES, buffer->index * BYTES);
    case VIDIOC_QUERYBUF:
        describe(buffer);
    case VIDIOC_QBUF:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    case VIDIOC_QUERYCTRL:
        if (!control(knob->id)) break;
        return 0;
    case VIDIOC_G_CTRL:
        if (!control(knob->id)) break;
        knob->value = *control(knob->id);
        return 0;
    case VIDIOC_S_CTRL:
        if (!control(knob->id) || (control(knob->id) == &exposure && automatic != V4L2_EXPOSURE_MANUAL)) break;
        *control(knob->id) = knob->value;
        return 0;
    }
    errno = EINVAL;
    return -1;
}
