# python train.py configs/colight.yaml
agent: colight
scenario: grid-2x2
minutes: 2
slots: 64
