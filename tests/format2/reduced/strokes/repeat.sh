#!/bin/sh
cd /project && mkdir -p /project/reduced/strokes/again && python faulty_device.py /project/reduced/strokes/desc.json /project/reduced/strokes/again
