#!/bin/sh
cd /project && mkdir -p /project/kept/strokes_layer1_conv_2d/again && python faulty_device.py /project/kept/strokes_layer1_conv_2d/desc.json /project/kept/strokes_layer1_conv_2d/again
